"""Which machines a writer may write to, where its new ones go, and what time it is there."""

from collections.abc import Collection
from dataclasses import dataclass

from fleet.assets.devices import present_names
from fleet.db import bulk
from fleet.models import Actor, Device, Site
from fleet.models.machines import DeviceQuerySet
from fleet.models.visibility import site_ids


@dataclass(frozen=True)
class Reach:
    sites: frozenset[int] = frozenset()  # Empty for the whole plant.

    @classmethod
    def of(cls, actor: Actor | None) -> "Reach":
        return cls(site_ids(actor) if actor else frozenset())

    @property
    def home(self) -> int | None:
        """The site of a new machine that names none."""
        return min(self.sites) if len(self.sites) == 1 else None

    def covers(self, site_id: int | None) -> bool:
        return not self.sites or site_id in self.sites

    def devices(self) -> DeviceQuerySet:
        return Device.objects.filter(site__in=self.sites) if self.sites else Device.objects.all()

    def site_zones(self, names: Collection[str]) -> dict[str, str]:
        """The zone of each machine whose site has one."""
        zones = dict(Site.objects.exclude(time_zone="").values_list("pk", "time_zone"))
        if not zones:
            return {}
        present = present_names(names)
        known = self.devices().filter(name__in=bulk.among({*present.values()}))
        sites = dict(known.values_list("name", "site"))
        at = {given: sites.get(name, self.home) for given, name in present.items()}
        return {name: zones[site] for name, site in at.items() if site in zones}


WHOLE_PLANT = Reach()


def out_of_reach(name: str | None) -> str:
    return f"{name} is not at one of this account's sites. A planner can add it, or move it there."
