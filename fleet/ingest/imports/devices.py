"""Imports a list of machines, with their types and places."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fleet.assets import devices
from fleet.db import bulk
from fleet.definitions.headers import COMMON_ALIASES, DEVICE, fold
from fleet.ingest.imports.importer import Importer, Step, Undone
from fleet.ingest.parsing.cells import read_name
from fleet.ingest.parsing.checker import Checker, Rejection
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.ingest.storage import journal
from fleet.ingest.storage.journal import EXISTS, Claim, Facts, Journal
from fleet.ingest.storage.readings import Tally
from fleet.models import Area, Device, Import, ImportStep, Line, MachineType, Site
from fleet.validation.errors import quoted


class Listed(NamedTuple):
    row: int
    name: str
    machine_type: MachineType | None
    site: str | None
    line: str | None


class DevicesImporter(Importer[Listed]):
    kind = Import.Kind.DEVICES
    required = (DEVICE,)
    rows_per_step = 1_000
    vocabulary = Vocabulary.of(
        "A list of machines",
        {
            DEVICE: (*COMMON_ALIASES[DEVICE], "name"),
            "type": ("machine type", "device type", "asset type"),
            "site": ("plant", "factory"),
            "line": ("production line", "cell"),
        },
    )

    def __init__(self, machine_type: MachineType | None) -> None:
        self.default_type = machine_type
        self._listed: dict[int, Area] = {}

    def check(self, checker: Checker) -> list[Listed]:
        names = checker.devices()
        checker.require(DEVICE, names)
        types = checker.read("type", _type_reader())
        sites, lines = (checker.read_or_drop(field, read_name) for field in ("site", "line"))
        rows = enumerate(zip(names, types, sites, lines, strict=True))
        return [Listed(row, name or "", *rest) for row, (name, *rest) in rows]  # type: ignore[arg-type]

    def write(self, items: list[Listed]) -> tuple[Tally, Callable[[], Journal]]:
        known = devices.locked_by_name({item.name for item in items})
        tally, claims, new_ids, places = Tally(), [], [], _place_ids()
        for item in items:
            device, machine_type = known.get(item.name), item.machine_type or self.default_type
            before = _facts(device.area) if device else {}
            if device is None and machine_type:
                area = Area(item.site or "", item.line or "")
                known[item.name] = device = devices.add(machine_type, item.name, area)
                new_ids.append(device.pk)
                tally.stored += 1
            elif device is None:
                reason = "A new machine needs a type column, or --type."
                tally.rejected.append(Rejection(item.row, "type", reason))
                continue
            elif item.machine_type and item.machine_type.pk != device.machine_type_id:
                reason = f"{item.name} is a device of another machine type."
                tally.rejected.append(Rejection(item.row, "type", reason))
                continue
            else:
                was = device.area
                now = Area(item.site or was.site, item.line or was.line)
                if now.lookups == was.lookups:
                    tally.duplicates += 1
                elif device.pk in self._listed and not self._listed[device.pk].covers(now):
                    reason = f"The file gives two different places for {device}. The first is kept."
                    tally.rejected.append(Rejection(item.row, DEVICE, reason))
                    continue
                else:
                    devices.move(device, now)
                    tally.corrected += 1
            given = Area(
                device.area.site if item.site else "", device.area.line if item.line else ""
            )
            self._listed.setdefault(device.pk, given)
            claims.append(Claim((device.pk, 0), before, _facts(given)))
        added = {name: sorted(ids - places[name]) for name, ids in _place_ids().items()}
        return tally, lambda: Journal(journal.merged(claims), {"device": new_ids, **added})

    def note_repeats(self, step: Step) -> None:
        """A listed machine stays, whatever kind of import has added it."""
        if Import.objects.exclude(job=None).exists():
            journal.keep(self.kind, Journal(step.journal().claims))

    def shown(self, item: Listed) -> dict[str, object]:
        machine_type = item.machine_type or self.default_type
        return {DEVICE: item.name, "type": machine_type, "site": item.site, "line": item.line}


def upgraded(old: dict[str, Any]) -> Journal:
    """From version 0.1.0, which kept the moves, but not where it had put a new machine."""
    added = Device.objects.filter(
        pk__in=bulk.among(old["new_device_ids"]), newest_reading_time=None
    )
    claims = [Claim((device.pk, 0), {}, _facts(device.area)) for device in added]
    claims += [
        Claim((pk, 0), _facts(Area(*was)), _facts(Area(*now))) for pk, was, now in old["moves"]
    ]
    return Journal(journal.merged(claims), {"device": old["new_device_ids"]})


def revert(step: ImportStep, written: Journal) -> Undone:
    listed = Device.objects.filter(pk__in=bulk.among(written.device_ids))
    found = {(device.pk, 0): device for device in listed.select_related("site", "line")}
    present = {key: _facts(device.area) for key, device in found.items()}
    outcomes = journal.without(step, Import.Kind.DEVICES, written, present)
    places = _place_ids()
    for key, device in found.items():
        area = Area(*(outcomes[key].facts.get(name, "") for name in Area._fields))
        if area.lookups != device.area.lookups:
            devices.move(device, area)
    for name, ids in _place_ids().items():  # A line that has moved back is a new record.
        written.new_ids[name] = [*written.new_ids.get(name, []), *ids - places[name]]
    return Undone.of(outcomes, present)


def still_listed() -> set[int]:
    """The devices that some list holds which has not been undone."""
    steps = ImportStep.objects.filter(extent__kind=Import.Kind.DEVICES)
    contents = steps.values_list("journal", flat=True)
    return {pk for content in contents for pk in journal.unpacked(content, Journal).device_ids}


def _facts(area: Area) -> Facts:
    return {EXISTS: True, **{name: value for name, value in area._asdict().items() if value}}


def _place_ids() -> dict[str, set[int]]:
    return {
        "site": set(Site.objects.values_list("pk", flat=True)),
        "line": set(Line.objects.values_list("pk", flat=True)),
    }


def _type_reader() -> Callable[[object], MachineType | None]:
    types = list(MachineType.objects.all())
    known = {fold(str(t)): t for t in types} | {fold(t.key): t for t in types}

    def read(cell: object) -> MachineType | None:
        name = read_name(cell)
        if name and fold(name) not in known:
            raise ValueError(f"{quoted(name)} is not one of {', '.join(t.key for t in types)}.")
        return known[fold(name)] if name else None

    return read
