import hashlib
import secrets
from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models

from fleet.models.roles import ABILITIES, Ability, Role
from fleet.validation.limits import MAX_NAME_LENGTH


class Actor(models.Model):
    """Somebody or something that acts in a role. Its `str` is what history records."""

    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    class Meta:
        abstract = True

    @property
    def abilities(self) -> frozenset[Ability]:
        return ABILITIES[self.role]


class UserManager(BaseUserManager["User"]):
    def create_user(self, username: str, password: str | None, role: Role) -> "User":
        user = self.model(username=username, role=role)
        user.set_password(password)
        user.save()
        return user

    def create_superuser(self, username: str, password: str | None = None) -> "User":
        return self.create_user(username, password, Role.ADMIN)


class User(Actor, AbstractBaseUser):
    username = models.CharField(
        max_length=MAX_NAME_LENGTH, unique=True, validators=[UnicodeUsernameValidator()]
    )
    is_active = models.BooleanField("may sign in", default=True)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "username"

    class Meta:
        verbose_name = "person"
        verbose_name_plural = "people"

    def __str__(self) -> str:
        return self.username

    # The admin site asks through these three; the role answers for all of them.

    @property
    def is_staff(self) -> bool:
        return self.is_active and Ability.ADMINISTER in self.abilities

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_staff

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class Token(Actor):
    """A program's credential. Only a digest is kept, so the secret can be shown just once."""

    name = models.CharField(max_length=MAX_NAME_LENGTH)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True, help_text="Empty for never.")

    is_authenticated = True

    def __str__(self) -> str:
        return f"{self.name} (token)"

    def new_secret(self) -> str:
        secret = f"fw_{secrets.token_urlsafe(32)}"
        self.digest = self.digest_of(secret)
        return secret

    @staticmethod
    def digest_of(secret: str) -> str:
        # 256 random bits cannot be guessed, so a slow password hash would add nothing.
        return hashlib.sha256(secret.encode()).hexdigest()
