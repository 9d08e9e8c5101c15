"""Imports past maintenance and failures, as a maintenance system exports them."""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from msgspec import Struct

from fleet.assets.devices import locked_by_name
from fleet.db import bulk
from fleet.definitions.headers import COMMON_ALIASES, DEVICE, FAILURE, FAILURE_MODE, TIME, fold
from fleet.ingest.imports.importer import Importer, Undone
from fleet.ingest.parsing import cells
from fleet.ingest.parsing.checker import Checker, Rejection
from fleet.ingest.parsing.layout import Layout
from fleet.ingest.parsing.table import as_text, is_missing
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.ingest.storage.readings import Tally
from fleet.models import Actor, Device, MachineType
from fleet.validation.errors import InputError, quoted
from maintenance.models import Action
from maintenance.work import actions, breakdowns

KINDS = [*Action.Kind.values, FAILURE]
_KIND_WORDS = {
    fold(word): kind
    for kind, words in {
        Action.Kind.TOOL_CHANGE.value: ("tool replacement", "tool changed"),
        Action.Kind.REPAIR.value: ("repaired", "corrective", "corrective maintenance", "fix"),
        Action.Kind.REPLACEMENT.value: ("replace", "replaced", "changeout", "renewal"),
        Action.Kind.INSPECTION.value: ("inspect", "inspected", "check"),
        FAILURE: ("breakdown", "failed"),
    }.items()
    for word in (kind, *words)
}
_FINDINGS = {
    fold(word): value for value, label in Action.Finding.choices for word in (value, label)
}


class Entry(NamedTuple):
    row: int
    device: str
    failed: bool
    details: dict[str, Any]  # The values of `actions.DETAILS`. Its kind may also be a failure.


class Journal(Struct):
    action_ids: list[int]
    breakdown_ids: list[int]
    new_device_ids: list[int]


class ActionsImporter(Importer[Entry]):
    required = (DEVICE, TIME)
    rows_per_step = 500  # A failure takes several queries, and gateways wait meanwhile.
    vocabulary = Vocabulary.of(
        "A file of past maintenance",
        {
            DEVICE: COMMON_ALIASES[DEVICE],
            TIME: (*COMMON_ALIASES[TIME], "start date", "basic start date", "bsc start date"),
            "kind": ("action", "type", "work type", "maintenance type"),
            "note": ("notes", "description", "comment", "short text", "original short text"),
            "finding": (),
            FAILURE: COMMON_ALIASES[FAILURE],
            FAILURE_MODE: COMMON_ALIASES[FAILURE_MODE],
            "downtime_hours": ("downtime",),
            "cost": ("total cost", "actual cost"),
        },
        downtime_hours="h",
        cost="",
    )

    def __init__(
        self, machine_type: MachineType | None, actor: Actor | None, kinds: Mapping[str, str]
    ):
        """New devices get `machine_type`. `kinds` translates the plant's codes; "" is any other."""
        self.machine_type, self.actor = machine_type, actor
        if unknown := set(kinds.values()) - set(KINDS):
            raise InputError(f"--kind: {quoted(min(unknown))} is not one of {', '.join(KINDS)}.")
        self.other_kind = kinds.get("")
        self.kinds = _KIND_WORDS | {fold(code): kind for code, kind in kinds.items() if code}

    def remarks(self, layout: Layout) -> list[str]:
        if "kind" in layout.columns.headers or self.other_kind:
            return layout.remarks()
        return [*layout.remarks(), "Every row counts as a repair. To change that, give --kind."]

    def check(self, checker: Checker) -> list[Entry]:
        if checker.options.start:
            raise InputError("Past maintenance needs a time column, not --start.")
        devices = checker.devices()
        times = checker.times(devices, timedelta())
        checker.require(DEVICE, devices)
        checker.require_past(times)
        default = self.other_kind or (None if checker.has("kind") else Action.Kind.REPAIR.value)
        kinds = [kind or default for kind in checker.read("kind", self._read_kind)]
        checker.require("kind", kinds)
        failures = checker.read(FAILURE, cells.read_failure)
        modes = checker.read(FAILURE_MODE, cells.read_failure_mode)
        columns: dict[str, list[Any]] = {
            TIME: times,
            "kind": kinds,
            "note": [note or "" for note in checker.read("note", _read_note)],
            "finding": [finding or "" for finding in checker.read("finding", _read_finding)],
            FAILURE_MODE: [
                m or (f.mode if f else "") for m, f in zip(modes, failures, strict=True)
            ],
            "downtime_hours": _amounts(checker, "downtime_hours"),
            "cost": _amounts(checker, "cost"),
        }
        entries = []
        for row, (device, failure) in enumerate(zip(devices, failures, strict=True)):
            details = {name: column[row] for name, column in columns.items()}
            _validate(checker, row, details)
            failed = kinds[row] == FAILURE or bool(failure and failure.happened)
            entries.append(Entry(row, device or "", failed, details))
        return entries

    def write(self, items: list[Entry]) -> tuple[Tally, Callable[[], object]]:
        devices = locked_by_name({entry.device for entry in items})
        tally, journal, stored = Tally(), Journal([], [], []), set()
        known, work, failed = _logged_at(devices.values(), items), [], []
        for entry in items:
            if entry.device not in devices and self.machine_type:
                devices[entry.device] = self.machine_type.devices.create(name=entry.device)
                journal.new_device_ids.append(devices[entry.device].pk)
            if (device := devices.get(entry.device)) is None:
                reason = f"There is no device {quoted(entry.device)}. To add it, give --type."
                tally.rejected.append(Rejection(entry.row, DEVICE, reason))
                continue
            if entry.failed:
                time, mode = entry.details[TIME], entry.details[FAILURE_MODE]
                failed.append((entry.row, breakdowns.ImportedBreakdown(device.pk, time, mode=mode)))
            content = device.pk, *(entry.details[name] for name in actions.DETAILS)
            if entry.details["kind"] != FAILURE and content not in known:
                known.add(content)
                work.append(Action(device=device, **entry.details))
                stored.add(entry.row)
        outcomes = breakdowns.store_imported([each for _, each in failed], self.actor)
        stored.update(row for (row, _), new in zip(failed, outcomes, strict=True) if new)
        journal.breakdown_ids = [new.pk for new in outcomes if new]
        tally.stored = len(stored)
        tally.duplicates = len(items) - tally.stored - len(tally.rejected)
        actions.log_actions(work, self.actor)
        journal.action_ids = [action.pk for action in work]
        return tally, lambda: journal

    def shown(self, item: Entry) -> dict[str, object]:
        return {DEVICE: item.device, FAILURE: int(item.failed), **item.details}

    def _read_kind(self, cell: object) -> str | None:
        kind = self.kinds.get(fold(as_text(cell)), self.other_kind)
        if kind is None and not is_missing(cell):
            raise ValueError(
                f"{quoted(cell)} is not one of {', '.join(KINDS)}. Translate it with --kind."
            )
        return kind


def revert(journal: Journal, actor: Actor | None) -> Undone:
    logged = Action.objects.filter(pk__in=journal.action_ids)
    untouched = list(logged.filter(corrected_at=None).values_list("pk", flat=True))
    actions.withdraw_actions(untouched, actor)
    withdrawn = breakdowns.withdraw_all(journal.breakdown_ids, actor)
    return Undone(len(untouched) + withdrawn, logged.count())


def _logged_at(devices: Iterable[Device], entries: list[Entry]) -> set[tuple[Any, ...]]:
    """The stored work that the entries might repeat: a device's id, then the details."""
    stored = Action.objects.filter(
        device__in=bulk.among([device.pk for device in devices]),
        time__in={entry.details[TIME] for entry in entries},
    )
    return set(stored.values_list("device", *actions.DETAILS))


def _amounts(checker: Checker, field: str) -> list[Decimal | None]:
    return [None if n is None else Decimal(f"{n:.2f}") for n in checker.numbers(field)]


def _validate(checker: Checker, row: int, details: dict[str, Any]) -> None:
    for name in "note", "downtime_hours", "cost":
        try:
            Action._meta.get_field(name).run_validators(details[name])  # type: ignore[union-attr]
        except ValidationError as error:
            checker.reject(row, name, f"{quoted(str(details[name]))}: {error.messages[0]}")


def _read_note(cell: object) -> str:
    return as_text(cell).replace("\0", "").encode(errors="replace").decode()


def _read_finding(cell: object) -> str | None:
    if not is_missing(cell) and fold(str(cell)) not in _FINDINGS:
        raise ValueError(f"{quoted(cell)} is not one of {', '.join(Action.Finding.values)}.")
    return _FINDINGS.get(fold(str(cell)))
