from typing import Any, ClassVar, NamedTuple, Self
from unicodedata import normalize
from zoneinfo import available_timezones

from django.core.exceptions import ValidationError
from django.db import models

from fleet.models.visibility import VisibleManager
from fleet.validation.limits import MAX_NAME_LENGTH


def place_key(name: str) -> str:
    """Names that differ only in letter case, spacing or how an accent is coded are one name."""
    return normalize("NFC", " ".join(name.split())).casefold()


class Place(models.Model):
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    key = models.TextField(editable=False)

    objects: ClassVar[VisibleManager[Self]] = VisibleManager()

    class Meta:
        abstract = True
        ordering = ["key"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **options: Any) -> None:
        self.key = place_key(self.name)
        super().save(*args, **options)


def validate_zone(name: str) -> None:
    if name not in available_timezones():
        raise ValidationError("Give a zone name such as Europe/Berlin.")


class Site(Place):
    time_zone = models.CharField(
        max_length=MAX_NAME_LENGTH,
        blank=True,
        validators=[validate_zone],
        help_text="Such as Europe/Berlin, for people limited to this site. Empty for the plant's.",
    )

    class Meta(Place.Meta):
        constraints = [models.UniqueConstraint(fields=["key"], name="one_site_a_name")]

    @property
    def area(self) -> "Area":
        return Area(self.name)


class Line(Place):
    site = models.ForeignKey(Site, models.PROTECT, "lines", null=True, blank=True)

    class Meta(Place.Meta):
        constraints = [
            models.UniqueConstraint(fields=["site", "key"], name="one_line_a_name"),
            models.UniqueConstraint(
                fields=["key"], condition=models.Q(site=None), name="one_line_a_name_without_site"
            ),
        ]

    @property
    def area(self) -> "Area":
        return Area(str(self.site or ""), self.name)


class Area(NamedTuple):
    """A part of the plant, by name. An empty site or line stands for all."""

    site: str = ""
    line: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, self)) or "The whole plant"

    def covers(self, other: "Area") -> bool:
        return all(not a or place_key(a) == place_key(b) for a, b in zip(self, other, strict=True))

    def overlaps(self, other: "Area") -> bool:
        return Area(other.site and self.site, other.line and self.line).covers(other)

    @property
    def lookups(self) -> dict[str, str]:
        """Filters for whatever is `Located`."""
        return {f"{field}__key": place_key(name) for field, name in self._asdict().items() if name}


class Located(models.Model):
    """Something at a site or on a line. With a line, the site is that line's."""

    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True)
    line = models.ForeignKey(Line, models.PROTECT, null=True, blank=True)

    objects: ClassVar[VisibleManager[Self]] = VisibleManager()

    class Meta:
        abstract = True

    @property
    def area(self) -> Area:
        return Area(str(self.site or ""), str(self.line or ""))
