"""Stores imported work and breakdowns once each, and takes them back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import IntEnum
from typing import Any

from fleet.db import bulk
from fleet.ingest.imports.importer import Undone
from fleet.ingest.storage import journal
from fleet.ingest.storage.journal import EXISTS, Claim, Facts, Journal, Key
from fleet.models import Actor, Import, ImportStep
from maintenance.models import Action, Breakdown
from maintenance.work import actions, breakdowns

Record = Action | Breakdown
AMOUNTS = ("downtime_hours", "cost")
DETAILS = ("note", "external_id", *AMOUNTS)  # What a later export may add to a record.
_IDENTITY = "identity"


class Effect(IntEnum):
    DUPLICATE = 0
    CORRECTED = 1
    STORED = 2


def store(
    records: Sequence[Record], actor: Actor | None, seen: set[Key]
) -> tuple[list[Effect], list[Claim]]:
    """Takes unsaved records. `seen` gathers those that this file has told of, step by step."""
    alike: dict[tuple[Any, ...], list[Record]] = defaultdict(list)
    for stored in _stored_around(records):
        alike[_identity(stored)].append(stored)
    seen.update(_key(s) for r in records for s in alike[_identity(r)] if _facts(s) == _facts(r))
    told, effects, new = [], [], []
    for record in records:
        given, candidates = _facts(record), alike[_identity(record)]
        twin = next((c for c in candidates if _facts(c) == given), None) or next(
            (c for c in candidates if c.pk and _key(c) not in seen and _is_same(c, record)), None
        )
        before = _facts(twin) if twin and twin.pk else {}
        if twin is None:
            candidates.append(record)
            new.append(record)
        elif before:
            seen.add(_key(twin))
            if not getattr(twin, "corrected_at", None):  # A person knew better.
                _update(twin, journal.amended(before, given))
        is_changed = twin and before and _facts(twin) != before
        effects.append(
            Effect.CORRECTED if is_changed else Effect.DUPLICATE if twin else Effect.STORED
        )
        told.append((twin or record, before, given))
    _add(new, actor)
    seen.update(map(_key, new))
    return effects, journal.merged([Claim(_key(r), before, given) for r, before, given in told])


def upgraded(old: dict[str, Any]) -> Journal:
    """From version 0.1.0, which kept the ids of what it had added."""
    added = _find(old["action_ids"], old["breakdown_ids"])
    claims = [Claim(key, {}, _facts(record)) for key, record in added.items()]
    return Journal(claims, {"device": old["new_device_ids"]})


def revert(step: ImportStep, written: Journal, actor: Actor | None) -> Undone:
    numbers = [claim.key[1] for claim in written.claims]
    records = _find([n for n in numbers if n > 0], [-n for n in numbers if n < 0])
    present = {key: _facts(record) for key, record in records.items()}
    outcomes = journal.without(step, Import.Kind.ACTIONS, written, present)
    gone = []
    for key, record in records.items():
        facts = outcomes[key].facts
        if getattr(record, "corrected_at", None) or (facts and EXISTS not in facts):
            outcomes[key] = journal.Outcome(present[key], is_held=True)  # A person has edited it.
        elif facts:
            _update(record, facts)
        else:
            gone.append(key[1])
    actions.withdraw_actions([n for n in gone if n > 0], actor)
    breakdowns.withdraw_all([-n for n in gone if n < 0], actor)
    return Undone.of(outcomes, present)


def _key(record: Record) -> Key:
    """A breakdown's number is negative, so that one journal holds both kinds."""
    return _identity(record)[0], record.pk if isinstance(record, Action) else -record.pk


def _identity(record: Record) -> tuple[Any, ...]:
    if isinstance(record, Action):
        return record.device_id, record.time, record.kind, record.finding, record.failure_mode
    return record.record.device_id, record.record.time, record.record.mode


def _facts(record: Record) -> Facts:
    _, time, *rest = _identity(record)
    details = {name: getattr(record, name) for name in DETAILS}
    return {
        EXISTS: True,
        _IDENTITY: [bulk.to_microseconds(time), *rest],
        **{n: f"{v:.2f}" if n in AMOUNTS else v for n, v in details.items() if v not in ("", None)},
    }


def _is_same(stored: Record, given: Record) -> bool:
    """One only lacks what the other has; or it is the same order, booked with new amounts."""
    old, new = _facts(stored), _facts(given)
    differing = {name for name in old.keys() & new if old[name] != new[name]}
    is_one_order = "external_id" in old.keys() & new
    return differing <= (set(AMOUNTS) if is_one_order else set())


def _update(record: Record, facts: Facts) -> None:
    if facts != _facts(record):
        for name in DETAILS:
            value = facts.get(name)
            setattr(record, name, (value and Decimal(value)) if name in AMOUNTS else value or "")
        record.save(update_fields=DETAILS)


def _add(records: list[Record], actor: Actor | None) -> None:
    failed = [record for record in records if isinstance(record, Breakdown)]
    entries = [
        breakdowns.ImportedBreakdown(
            *(getattr(b.record, name) for name in ("device_id", "time", "is_date_only", "mode")),
            **{name: getattr(b, name) for name in DETAILS},
        )
        for b in failed
    ]
    for breakdown, saved in zip(failed, breakdowns.store_imported(entries, actor), strict=True):
        breakdown.pk = saved.pk if saved else None
    actions.log_actions([record for record in records if isinstance(record, Action)], actor)


def _stored_around(records: Sequence[Record]) -> Iterable[Record]:
    devices = bulk.among({_identity(record)[0] for record in records})
    times = {_identity(record)[1] for record in records}
    yield from Action.objects.filter(device__in=devices, time__in=times).order_by("pk")
    failed = Breakdown.objects.filter(record__device__in=devices, record__time__in=times)
    yield from failed.select_related("record").order_by("pk")


def _find(action_ids: list[int], breakdown_ids: list[int]) -> dict[Key, Record]:
    found: list[Record] = [
        *Action.objects.filter(pk__in=bulk.among(action_ids)),
        *Breakdown.objects.filter(pk__in=bulk.among(breakdown_ids)).select_related("record"),
    ]
    return {_key(record): record for record in found}
