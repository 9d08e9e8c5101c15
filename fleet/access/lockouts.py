from axes.utils import reset

from fleet.models import User


class LiftOnNewPassword:
    """A password validator, since Django tells those of every new password, however it is set."""

    def validate(self, password: str, user: User | None = None) -> None:
        pass

    def get_help_text(self) -> str:
        return "A new password ends a lockout."

    def password_changed(self, password: str, user: User) -> None:
        reset(username=user.username)
