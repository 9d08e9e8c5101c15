"""Imports a file a table at a time, whatever its rows stand for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import datetime
from operator import add
from typing import Generic, TypeVar

from django.db import transaction

from fleet.ingest.parsing.checker import Checker, Rejection, in_order
from fleet.ingest.parsing.layout import Layout, survey
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.table import ROWS_PER_TABLE, Source, Table
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.ingest.storage import journal
from fleet.ingest.storage.journal import Facts, Journal, Key, Outcome
from fleet.ingest.storage.reach import Reach
from fleet.ingest.storage.readings import Tally

Item = TypeVar("Item")
NOTHING_USABLE = "The file has no usable row, so nothing was stored."


@dataclass(frozen=True)
class Counts:
    """Accounts for every row of a file."""

    stored: int = 0
    duplicates: int = 0
    corrected: int = 0
    rejected: int = 0
    skipped: int = 0
    dropped: int = 0  # Values, of rows that were kept.

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        dropped = f" Bad values dropped: {self.dropped}." if self.dropped else ""
        return (
            f"{self.stored} stored, {self.duplicates} duplicates, {self.corrected} corrected, "
            f"{self.rejected} rejected{skipped}.{dropped}"
        )

    @property
    def usable(self) -> int:
        return self.stored + self.duplicates + self.corrected


@dataclass(frozen=True)
class Step:
    """What became of one table."""

    number: int
    table: Table
    counts: Counts
    rejected: list[Rejection]
    dropped: list[Rejection]
    skip_notes: list[str]
    counted_times: list[datetime | None]
    journal: Callable[[], Journal]


@dataclass(frozen=True)
class Undone:
    taken_back: int
    kept: int  # Changed or given again since the import.

    @classmethod
    def of(cls, outcomes: Mapping[Key, Outcome], present: Mapping[Key, Facts]) -> "Undone":
        kept = sum(outcome.is_held and bool(outcome.facts) for outcome in outcomes.values())
        changed = [o for key, o in outcomes.items() if o.facts != present.get(key, {})]
        return cls(sum(not (outcome.is_held and outcome.facts) for outcome in changed), kept)


class Importer(ABC, Generic[Item]):
    """Serves one file."""

    kind: str  # One of `Import.Kind`.
    vocabulary: Vocabulary
    warnings: Sequence[str] = ()  # What `survey` found suspect, for a person to see first.
    required: tuple[str, ...]
    rows_per_step = ROWS_PER_TABLE
    reach: Reach

    @abstractmethod
    def check(self, checker: Checker) -> list[Item]:
        """An item for each row of the checker's table, even for those that it rejects."""

    @abstractmethod
    def write(self, items: list[Item]) -> tuple[Tally, Callable[[], Journal]]:
        """Store good items. Also gives the step's journal."""

    @abstractmethod
    def shown(self, item: Item) -> dict[str, object]:
        """An item by field, for a preview."""

    def note_done(self, items: list[Item]) -> None:
        """Told of each step's good items, also of those that an earlier worker stored."""

    def note_repeats(self, step: Step) -> None:
        """For a step that cannot be undone, so that undoing another import leaves its rows."""
        if journal.is_any_undoable(self.kind):
            journal.note_repeats(self.kind, step.journal().claims)

    def remarks(self, layout: Layout) -> list[str]:
        return layout.remarks()

    def survey(self, source: Source, options: Options) -> Layout:
        layout = survey(source.tables(), self.vocabulary, options, self.reach.site_zones)
        layout.require(*self.required)
        return layout

    def steps(
        self,
        source: Source,
        layout: Layout,
        *,
        dry_run: bool = False,
        resume_at: int = 0,
        record: Callable[[Step], None] | None = None,
    ) -> Iterator[Step]:
        """Each step is a transaction of its own, which `record` is part of."""
        checker = Checker(layout)
        tables = (part for table in source.tables() for part in table.parts(self.rows_per_step))
        for number, table in enumerate(tables):
            checker.turn_to(table)
            items = self.check(checker)  # Even of done steps: later times may count on from them.
            bad = checker.rejected.keys() | checker.skipped
            good = [item for row, item in enumerate(items) if row not in bad]
            if number >= resume_at:
                with transaction.atomic():
                    step = _step(number, checker, *self.write(good))
                    if record:
                        record(step)
                    elif not dry_run:
                        self.note_repeats(step)
                    transaction.set_rollback(dry_run)
                yield step
            self.note_done(good)


def _step(number: int, checker: Checker, tally: Tally, written: Callable[[], Journal]) -> Step:
    table, skipped = checker.table, checker.skipped
    rejected = [r for r in (*checker.rejected.values(), *tally.rejected) if r.row not in skipped]
    gone = {rejection.row for rejection in rejected} | skipped.keys()
    dropped = [bad for bad in (*checker.dropped, *tally.dropped) if bad.row not in gone]
    notes = [
        *table.skip_notes(),
        *(f"Skipped {table.where(r)}: {why}" for r, why in skipped.items()),
    ]
    counts = Counts(
        tally.stored, tally.duplicates, tally.corrected, len(rejected), len(notes), len(dropped)
    )
    faults = in_order(rejected), in_order(dropped)
    return Step(number, table, counts, *faults, notes, checker.counted_times, written)
