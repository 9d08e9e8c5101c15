"""Imports a list of machines, with their types and places."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from fleet.assets import devices
from fleet.definitions.headers import COMMON_ALIASES, DEVICE, fold
from fleet.ingest.imports.importer import Importer, Undone
from fleet.ingest.parsing.cells import read_name
from fleet.ingest.parsing.checker import Checker, Rejection
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.ingest.storage.readings import Tally
from fleet.models import Area, Device, MachineType
from fleet.validation.errors import quoted


class Listed(NamedTuple):
    row: int
    name: str
    machine_type: MachineType | None
    site: str | None
    line: str | None


class Journal(Struct):
    moves: list[tuple[int, Area, Area]]
    new_device_ids: list[int]


class DevicesImporter(Importer[Listed]):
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

    def check(self, checker: Checker) -> list[Listed]:
        names = checker.devices()
        checker.require(DEVICE, names)
        types = checker.read("type", _type_reader())
        sites, lines = (checker.read(field, read_name) for field in ("site", "line"))
        rows = enumerate(zip(names, types, sites, lines, strict=True))
        return [Listed(row, name or "", *rest) for row, (name, *rest) in rows]  # type: ignore[arg-type]

    def write(self, items: list[Listed]) -> tuple[Tally, Callable[[], object]]:
        known = devices.locked_by_name({item.name for item in items})
        tally, journal = Tally(), Journal([], [])
        for item in items:
            device, machine_type = known.get(item.name), item.machine_type or self.default_type
            if device is None and machine_type:
                area = Area(item.site or "", item.line or "")
                known[item.name] = device = devices.add(machine_type, item.name, area)
                journal.new_device_ids.append(device.pk)
                tally.stored += 1
            elif device is None:
                reason = "A new machine needs a type column, or --type."
                tally.rejected.append(Rejection(item.row, "type", reason))
            elif item.machine_type and item.machine_type.pk != device.machine_type_id:
                reason = f"{item.name} is a device of another machine type."
                tally.rejected.append(Rejection(item.row, "type", reason))
            else:
                was = device.area
                now = Area(item.site or was.site, item.line or was.line)
                if now.lookups == was.lookups:
                    tally.duplicates += 1
                    continue
                devices.move(device, now)
                journal.moves.append((device.pk, was, device.area))
                tally.corrected += 1
        return tally, lambda: journal

    def shown(self, item: Listed) -> dict[str, object]:
        machine_type = item.machine_type or self.default_type
        return {DEVICE: item.name, "type": machine_type, "site": item.site, "line": item.line}


def revert(journal: Journal) -> Undone:
    restored = 0
    for pk, was, now in reversed(journal.moves):
        device = Device.objects.filter(pk=pk).first()
        if device and device.area.lookups == now.lookups:
            devices.move(device, was)
            restored += 1
    return Undone(restored, len(journal.moves) - restored)


def _type_reader() -> Callable[[object], MachineType | None]:
    types = list(MachineType.objects.all())
    known = {fold(str(t)): t for t in types} | {fold(t.key): t for t in types}

    def read(cell: object) -> MachineType | None:
        name = read_name(cell)
        if name and fold(name) not in known:
            raise ValueError(f"{quoted(name)} is not one of {', '.join(t.key for t in types)}.")
        return known[fold(name)] if name else None

    return read
