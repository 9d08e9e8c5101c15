from typing import Any, NamedTuple

from django.db import models

from fleet.limits import MAX_NAME_LENGTH
from fleet.models.machines import Device


class Area(NamedTuple):
    """A part of the plant. An empty site or line stands for all."""

    site: str = ""
    line: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, self)) or "The whole plant"

    def covers(self, device: Device) -> bool:
        return self.site in {"", device.site} and self.line in {"", device.line}

    def overlaps(self, other: "Area") -> bool:
        return all(not a or not b or a == b for a, b in zip(self, other, strict=True))

    def devices(self) -> models.QuerySet[Device]:
        return Device.objects.filter(**{k: name for k, name in self._asdict().items() if name})


class ForArea:
    """For a model that holds for a part of the plant. It needs two `area_field`s."""

    site: Any
    line: Any

    @property
    def area(self) -> Area:
        return Area(self.site, self.line)


def area_field() -> "models.CharField[str, str]":
    return models.CharField(max_length=MAX_NAME_LENGTH, blank=True, help_text="Empty for all.")
