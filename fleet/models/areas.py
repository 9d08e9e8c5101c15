from typing import Any, NamedTuple

from django.db import models

from fleet.models.machines import Device
from fleet.validation.limits import MAX_NAME_LENGTH


class Area(NamedTuple):
    """A part of the plant. An empty site or line stands for all."""

    site: str = ""
    line: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, self)) or "The whole plant"

    def covers(self, place: "Device | Area") -> bool:
        return self.site in {"", place.site} and self.line in {"", place.line}

    def overlaps(self, other: "Area") -> bool:
        return all(not a or not b or a == b for a, b in zip(self, other, strict=True))

    @property
    def lookups(self) -> dict[str, str]:
        return {field: name for field, name in self._asdict().items() if name}

    def devices(self) -> models.QuerySet[Device]:
        return Device.objects.filter(**self.lookups)


class ForArea:
    """For a model that holds for a part of the plant. It needs two `area_field`s."""

    site: Any
    line: Any

    @property
    def area(self) -> Area:
        return Area(self.site, self.line)


def area_field() -> "models.CharField[str, str]":
    return models.CharField(max_length=MAX_NAME_LENGTH, blank=True, help_text="Empty for all.")
