"""Rules for changing people and tokens."""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils import timezone

from fleet.models import User
from fleet.models.roles import Role


def keep_an_administrator(person: User, role: str, can_sign_in: bool) -> None:
    """Without a local one, nobody could mend a mistake, or sign in while the provider is down."""
    administrators = User.objects.administrators_with_password()
    is_last = list(administrators.values_list("pk", flat=True)[:2]) == [person.pk]
    if is_last and not (role == Role.ADMIN and can_sign_in):
        raise ValidationError(
            "This is the last administrator with a password. Make another one first."
        )


def check_expiry(expires_at: datetime | None) -> None:
    if expires_at and expires_at <= timezone.now():
        raise ValidationError("This time has passed. Give a later one, or none for never.")
