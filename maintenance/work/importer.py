"""Imports past maintenance and failures, as a maintenance system exports them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, time, timedelta, tzinfo
from functools import partial
from typing import Any, NamedTuple

from django.utils import timezone

from fleet.assets.devices import locked_by_name
from fleet.definitions.headers import COMMON_ALIASES, DEVICE, FAILURE, FAILURE_MODE, TIME, fold
from fleet.ingest.imports.importer import Importer
from fleet.ingest.parsing.checker import Checker, Rejection
from fleet.ingest.parsing.failures import read_failure, read_failure_mode
from fleet.ingest.parsing.layout import Layout
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.table import Source, as_text, is_missing
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.ingest.parsing.zones import stated_zone
from fleet.ingest.storage.journal import Journal, Key
from fleet.ingest.storage.reach import WHOLE_PLANT, Reach, out_of_reach
from fleet.ingest.storage.readings import Tally
from fleet.models import Actor, Device, FailureRecord, Import, MachineType
from fleet.text.local_time import midnight
from fleet.validation.errors import InputError, quoted
from maintenance.models import Action, Breakdown
from maintenance.work import imported_records, log_cells
from maintenance.work.imported_records import AMOUNTS, DETAILS, Effect, Record
from maintenance.work.log_cells import Progress

DATE_ONLY = "date_only"  # An export's column: the day of a failure whose time is not known.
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
_SPELLINGS = {
    DEVICE: COMMON_ALIASES[DEVICE],
    TIME: (*COMMON_ALIASES[TIME], "start date", "basic start date", "bsc start date"),
    "kind": ("action", "type", "work type", "maintenance type"),
    "note": ("notes", "description", "comment", "short text", "original short text"),
    "finding": (),
    DATE_ONLY: (),
    FAILURE: COMMON_ALIASES[FAILURE],
    FAILURE_MODE: COMMON_ALIASES[FAILURE_MODE],
    "downtime_hours": ("downtime",),
    "cost": ("total cost", "actual cost"),
    "external_id": ("order number", "work order", "work order number", "wonum"),
    "status": ("system status", "order status", "work order status", "wo status"),
}
_HINTS = {  # They count only where a file has no better column.
    TIME: "actualfinish actfinish completed completedon completiondate datecompleted "
    "completeddate finishdate",
    DEVICE: "assetnum assetnumber equipmentnumber equipmentno",
    "cost": "costs totalcosts actualcosts totalactualcost totalactualcosts totalactcosts",
    "downtime_hours": "downtimeh downtimehrs breakdownduration",
    "external_id": "order orderno orderid workorderid workorderno wo wono woid wonumber auftrag "
    "auftragsnummer ticket ticketid ticketno ticketnumber jobid jobno jobnumber",
    "status": "state userstatus done isdone iscomplete",
}
_VOCABULARY = Vocabulary.of("A file of past maintenance", _SPELLINGS, downtime_hours="h", cost="")


class Entry(NamedTuple):
    row: int
    device: str
    failed: bool
    day: datetime | None  # The plant's midnight, if the file gave only a date.
    details: dict[str, Any]  # An action's fields. Its kind may also be a failure.


class ActionsImporter(Importer[Entry]):
    kind = Import.Kind.ACTIONS
    required = (DEVICE, TIME)
    rows_per_step = 500  # Gateways wait for their devices meanwhile.
    vocabulary = replace(
        _VOCABULARY,
        loose_aliases={
            **_VOCABULARY.loose_aliases,
            **{hint: field for field, hints in _HINTS.items() for hint in hints.split()},
        },
    )

    def __init__(
        self,
        machine_type: MachineType | None,
        actor: Actor | None,
        kinds: Mapping[str, str],
        reach: Reach = WHOLE_PLANT,
    ):
        """New devices get `machine_type`. `kinds` translates the plant's codes; "" is any other."""
        self.machine_type, self.actor, self.kinds = machine_type, actor, kinds
        self.reach = reach
        self._seen: set[Key] = set()

    def survey(self, source: Source, options: Options) -> Layout:
        if options.start:
            raise InputError("Past maintenance needs a time column, not --start.")
        layout = super().survey(source, replace(options, kinds=self.kinds))
        if unknown := set(layout.options.kinds.values()) - set(KINDS):
            raise InputError(f"--kind: {quoted(min(unknown))} is not one of {', '.join(KINDS)}.")
        return layout

    def remarks(self, layout: Layout) -> list[str]:
        if "kind" in layout.columns.headers or "" in layout.options.kinds:
            return layout.remarks()
        return [*layout.remarks(), "Every row counts as a repair. To change that, give --kind."]

    def check(self, checker: Checker) -> list[Entry]:
        devices = checker.devices()
        times = checker.times(devices, timedelta())
        checker.require(DEVICE, devices)
        checker.require_past(times)
        read = checker.read_or_drop
        failures = read(FAILURE, partial(read_failure, modes=None))
        modes = read(FAILURE_MODE, read_failure_mode)
        texts = {
            "note": read("note", log_cells.read_note),
            "finding": read("finding", log_cells.read_finding),
            "external_id": read("external_id", log_cells.read_order_number),
            FAILURE_MODE: [m or (f and f.mode) for m, f in zip(modes, failures, strict=True)],
        }
        hours, money = map(checker.number_reader, AMOUNTS)
        columns: dict[str, list[Any]] = {
            TIME: times,
            "kind": _kinds(checker),
            **{name: [text or "" for text in column] for name, column in texts.items()},
            "downtime_hours": read("downtime_hours", log_cells.downtime_reader(hours)),
            "cost": read("cost", log_cells.cost_reader(money)),
        }
        entries, days = [], _days(checker, devices, times)
        for row, progress in enumerate(checker.read("status", log_cells.read_progress)):
            details = {name: column[row] for name, column in columns.items()}
            failed = details["kind"] == FAILURE or bool((flag := failures[row]) and flag.happened)
            for name in (name for name in AMOUNTS if (details[name] or 0) < 0):
                checker.reject(row, name, f"{details[name]} is negative, like a credit for work.")
            if progress == Progress.OPEN and failed:  # It broke down, mended or not.
                details["kind"] = FAILURE
            elif progress in {Progress.OPEN, Progress.CANCELLED}:
                order = f"order {details['external_id']}".strip()
                status = quoted(checker.cells("status")[row])
                checker.skipped[row] = f"{order} {progress} ({status})."
            entries.append(Entry(row, devices[row] or "", failed, days[row], details))
        return entries

    def write(self, items: list[Entry]) -> tuple[Tally, Callable[[], Journal]]:
        devices = locked_by_name({entry.device for entry in items})
        tally, new_ids, rows, records = Tally(), [], [], []
        for entry in items:
            device = devices.get(entry.device)
            if not self.reach.covers(device.site_id if device else self.reach.home):
                tally.rejected.append(Rejection(entry.row, DEVICE, out_of_reach(entry.device)))
                continue
            if device is None and self.machine_type:
                device = self.machine_type.devices.create(
                    name=entry.device, site_id=self.reach.home
                )
                devices[entry.device] = device
                new_ids.append(device.pk)
            if device is None:
                reason = f"There is no device {quoted(entry.device)}. To add it, give --type."
                tally.rejected.append(Rejection(entry.row, DEVICE, reason))
                continue
            for record in _records(device, entry):
                rows.append(entry.row)
                records.append(record)
        effects, claims = imported_records.store(records, self.actor, self._seen)
        greatest = list(dict(sorted(zip(rows, effects, strict=True))).values())
        tally.duplicates, tally.corrected, tally.stored = map(greatest.count, Effect)
        return tally, lambda: Journal(claims, {"device": new_ids})

    def shown(self, item: Entry) -> dict[str, object]:
        return {DEVICE: item.device, FAILURE: int(item.failed), **item.details}


def _kinds(checker: Checker) -> list[str | None]:
    told = checker.options.kinds
    known = _KIND_WORDS | {fold(code): kind for code, kind in told.items() if code}

    def read(cell: object) -> str | None:
        kind = known.get(fold(as_text(cell)), told.get(""))
        if kind is None and not is_missing(cell):
            raise ValueError(
                f"{quoted(cell)} is not one of {', '.join(KINDS)}. Translate it with --kind."
            )
        return kind

    default = told.get("") or (None if checker.has("kind") else Action.Kind.REPAIR.value)
    kinds = [kind or default for kind in checker.read("kind", read)]
    checker.require("kind", kinds)
    return kinds


def _days(
    checker: Checker, devices: list[str | None], times: list[datetime | None]
) -> list[datetime | None]:
    if checker.has(DATE_ONLY):
        dates = checker.read_or_drop(DATE_ONLY, log_cells.read_date)
        return [midnight(day) if day else None for day in dates]
    zones = (stated_zone(as_text(zone)) if zone else None for zone in checker.zones(devices))
    usual = checker.layout.read_time.zone
    return [_day(moment, zone or usual) for moment, zone in zip(times, zones, strict=True)]


def _day(moment: datetime | None, file_zone: tzinfo) -> datetime | None:
    """Exports write a date alone, or with midnight for want of a time."""
    zones = file_zone, timezone.get_default_timezone()
    local = (moment.astimezone(zone) for zone in zones if moment)
    return next((midnight(each.date()) for each in local if each.time() == time.min), None)


def _records(device: Device, entry: Entry) -> list[Record]:
    details, is_work = entry.details, entry.details["kind"] != FAILURE
    records: list[Record] = [Action(device=device, **details)] if is_work else []
    if entry.failed:
        failure = FailureRecord(
            device=device,
            time=entry.day or details[TIME],
            is_date_only=bool(entry.day),
            mode=details[FAILURE_MODE],
        )
        # The amounts of a row that is both count once, with the work.
        own = {name: details[name] for name in DETAILS if not (is_work and name in AMOUNTS)}
        records.append(Breakdown(record=failure, **own))
    return records
