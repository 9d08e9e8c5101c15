"""People, passwords and tokens through REST."""

from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from fleet.access import invitations, sites
from fleet.access.people import check_expiry, keep_an_administrator
from fleet.api.validation import validated
from fleet.models import Token, User
from fleet.models.accounts import Account
from fleet.models.roles import Ability


def _check_password(password: str, person: User) -> None:
    try:
        validate_password(password, person)
    except ValidationError as error:
        raise serializers.ValidationError({"password": error.messages}) from None


def _leave_to_the_provider(person: User, given: dict[str, Any]) -> None:
    """Their next sign-in would undo a change, and lift a limit that seemed to hold."""
    for name in "password", "email", "role", "site_names":
        if name in given and given[name] != getattr(person, name):
            raise ValidationError(
                "This person uses single sign-on, which sets their role, sites and email address. "
                "They have no password."
            )


def _secret_field(**options: Any) -> serializers.CharField:
    return serializers.CharField(
        write_only=True, trim_whitespace=False, max_length=1_000, **options
    )


class AccountSerializer(serializers.ModelSerializer[Any]):
    sites = serializers.ListField(
        source="site_names",
        child=serializers.CharField(),
        required=False,
        help_text="The sites that it is limited to. Empty for the whole plant.",
    )

    def to_internal_value(self, data: Any) -> Any:
        """To pass over a misspelt `sites` or `expires_at` would give more than was meant."""
        if unknown := sorted(data.keys() - self.fields.keys()):
            advice = f"There is no such field. Use {', '.join(self.fields)}."
            raise serializers.ValidationError({unknown[0]: [advice]})
        return super().to_internal_value(data)

    def store(self, account: Account, given: dict[str, Any]) -> Any:
        names = given.pop("site_names", account.site_names)
        for name, value in given.items():
            setattr(account, name, value)
        with transaction.atomic():
            account.save()
            sites.limit(account, sites.named(names))
        return account


class PersonSerializer(AccountSerializer):
    password = _secret_field(required=False, help_text="Without one, invite the person.")
    is_local = serializers.BooleanField(read_only=True, help_text="False with single sign-on.")
    has_two_factor = serializers.BooleanField(required=False, help_text="Can only be turned off.")

    class Meta:
        model = User
        fields = [
            "id",
            "username",
            "email",
            "role",
            "sites",
            "is_active",
            "password",
            "is_local",
            "has_two_factor",
            "last_login",
        ]
        read_only_fields = ["last_login"]

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        before = self.instance or User()
        keep_an_administrator(
            before, attrs.get("role", before.role), attrs.get("is_active", before.is_active)
        )
        if not before.is_local:
            _leave_to_the_provider(before, attrs)
        if "password" in attrs:
            _check_password(attrs["password"], User(username=attrs.get("username", str(before))))
        if attrs.get("has_two_factor") and not before.has_two_factor:
            raise ValidationError({"has_two_factor": "Only the person can turn this on."})
        return attrs

    def create(self, validated_data: dict[str, Any]) -> User:
        person = User()
        person.set_unusable_password()
        return self.update(person, validated_data)

    def update(self, instance: User, validated_data: dict[str, Any]) -> User:
        if "password" in validated_data:
            instance.set_password(validated_data.pop("password"))
        if not validated_data.pop("has_two_factor", True):
            instance.two_factor_secret = ""
        return self.store(instance, validated_data)


class InvitationSerializer(serializers.Serializer[Any]):
    link = serializers.URLField(help_text="Works once, for a week.")
    emailed = serializers.BooleanField()


class PersonViewSet(
    mixins.CreateModelMixin, mixins.UpdateModelMixin, viewsets.ReadOnlyModelViewSet[User]
):
    """People. To keep one out, set `is_active` to false; history keeps their name."""

    queryset = User.objects.prefetch_related("actor__site_limits__site")
    serializer_class = PersonSerializer
    read_ability = Ability.ADMINISTER

    @extend_schema(request=None, responses=InvitationSerializer)
    @action(detail=True, methods=["post"])
    def invite(self, request: Request, pk: str) -> Response:
        """Make a link with which the person sets a password, and email it if that is set up."""
        return Response(invitations.invite(self.get_object(), request)._asdict())


class TokenSerializer(AccountSerializer):
    secret = serializers.SerializerMethodField()
    _secret: str | None = None

    class Meta:
        model = Token
        fields = ["id", "name", "role", "sites", "created_at", "expires_at", "secret"]
        extra_kwargs = {"expires_at": {"validators": [check_expiry]}}

    def get_secret(self, token: Token) -> str | None:
        """Given once, when the token is made."""
        return self._secret

    def create(self, validated_data: dict[str, Any]) -> Token:
        token = Token()
        self._secret = token.new_secret()
        return self.store(token, validated_data)


class TokenViewSet(
    mixins.CreateModelMixin, mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[Token]
):
    """Programs' credentials. Deleting one revokes it."""

    queryset = Token.objects.prefetch_related("actor__site_limits__site")
    serializer_class = TokenSerializer
    read_ability = Ability.ADMINISTER


class PasswordChangeSerializer(serializers.Serializer[Any]):
    old_password = _secret_field()
    password = _secret_field()


class PasswordView(APIView):
    write_ability = Ability.VIEW

    @extend_schema(request=PasswordChangeSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Change your own password, which signs you out everywhere else."""
        person = request.user
        if not isinstance(person, User):
            raise PermissionDenied("A token has no password.")
        given = validated(PasswordChangeSerializer, request.data)
        if not person.check_password(given["old_password"]):
            raise serializers.ValidationError({"old_password": ["This is not your password."]})
        _check_password(given["password"], person)
        person.set_password(given["password"])
        person.save(update_fields=["password"])
        update_session_auth_hash(request, person)
        return Response(status=204)
