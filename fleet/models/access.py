import hashlib
import secrets
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models, transaction

from fleet.models.actors import Actor
from fleet.models.roles import ABILITIES, Ability, Role
from fleet.validation.limits import MAX_NAME_LENGTH


class Account(models.Model):
    """Somebody or something that signs in, in a role."""

    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)
    actor = models.OneToOneField(Actor, models.PROTECT, editable=False)

    class Meta:
        abstract = True

    def save(self, *args: Any, **options: Any) -> None:
        """Here, because Django's own forms and commands also add and rename people."""
        with transaction.atomic():
            if self.actor_id is None:
                self.actor = Actor.objects.create(name=str(self))
            elif self.actor.name != str(self):
                self.actor.name = str(self)
                self.actor.save()
            super().save(*args, **options)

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


class User(Account, AbstractBaseUser):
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


class Token(Account):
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
