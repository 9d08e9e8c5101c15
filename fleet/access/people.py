"""Rules for changing people."""

from django.core.exceptions import ValidationError

from fleet.models import User
from fleet.models.roles import Role


def keep_an_administrator(person: User, role: str, is_active: bool) -> None:
    """Without one, nobody could mend the mistake in the browser."""
    administrators = User.objects.filter(role=Role.ADMIN, is_active=True)
    is_last = list(administrators.values_list("pk", flat=True)[:2]) == [person.pk]
    if is_last and not (role == Role.ADMIN and is_active):
        raise ValidationError("This is the last administrator. Make another one first.")
