"""People, passwords and tokens through REST."""

from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from fleet.access.people import keep_an_administrator
from fleet.api.validation import validated
from fleet.models import Token, User
from fleet.models.roles import Ability


def _check_password(password: str, person: User) -> None:
    try:
        validate_password(password, person)
    except ValidationError as error:
        raise serializers.ValidationError({"password": error.messages}) from None


def _secret_field(**options: Any) -> serializers.CharField:
    return serializers.CharField(
        write_only=True, trim_whitespace=False, max_length=1_000, **options
    )


class PersonSerializer(serializers.ModelSerializer[User]):
    password = _secret_field()

    class Meta:
        model = User
        fields = ["id", "username", "role", "is_active", "password", "last_login"]
        read_only_fields = ["last_login"]

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        before = self.instance or User()
        keep_an_administrator(
            before, attrs.get("role", before.role), attrs.get("is_active", before.is_active)
        )
        if "password" in attrs:
            person = User(username=attrs.get("username", before.username))
            _check_password(attrs["password"], person)
            person.set_password(attrs["password"])
            attrs["password"] = person.password
        return attrs


class PersonViewSet(
    mixins.CreateModelMixin, mixins.UpdateModelMixin, viewsets.ReadOnlyModelViewSet[User]
):
    """People. To keep one out, set `is_active` to false; history keeps their name."""

    queryset = User.objects.all()
    serializer_class = PersonSerializer
    read_ability = Ability.ADMINISTER


class TokenSerializer(serializers.ModelSerializer[Token]):
    secret = serializers.SerializerMethodField()
    _secret: str | None = None

    class Meta:
        model = Token
        fields = ["id", "name", "role", "created_at", "expires_at", "secret"]

    def get_secret(self, token: Token) -> str | None:
        """Given once, when the token is made."""
        return self._secret

    def create(self, validated_data: dict[str, Any]) -> Token:
        token = Token(**validated_data)
        self._secret = token.new_secret()
        token.save()
        return token


class TokenViewSet(
    mixins.CreateModelMixin, mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet[Token]
):
    """Programs' credentials. Deleting one revokes it."""

    queryset = Token.objects.all()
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
