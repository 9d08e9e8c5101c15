"""Imports a file a table at a time, whatever its rows stand for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from operator import add
from typing import ClassVar, Generic, TypeVar

import numpy as np
from django.db import transaction

from fleet.ingest.parsing.checker import Checker, Rejection, in_order
from fleet.ingest.parsing.layout import Layout, survey
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.table import ROWS_PER_TABLE, Source, Table
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.ingest.storage.readings import Tally

Item = TypeVar("Item")


@dataclass(frozen=True)
class Counts:
    """Accounts for every row of a file."""

    stored: int = 0
    duplicates: int = 0
    corrected: int = 0
    rejected: int = 0
    skipped: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return (
            f"{self.stored} stored, {self.duplicates} duplicates, {self.corrected} corrected, "
            f"{self.rejected} rejected{skipped}."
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
    journal: Callable[[], object]  # Gives what undoing the step needs.

    REJECTION_HEADERS: ClassVar = ("rejected_at", "rejected_because")

    def rejected_rows(self, headers: list[str]) -> Iterator[list[object]]:
        """As the file had them, so that they can be mended and imported."""
        table = self.table
        columns = [table.column(header) for header in headers] if self.rejected else []
        for rejection in self.rejected:
            place = table.where(rejection.row)
            reason = ": ".join(filter(None, [rejection.field, rejection.reason]))
            yield [*(_written(column[rejection.row]) for column in columns), place, reason]


@dataclass(frozen=True)
class Undone:
    taken_back: int
    kept: int  # Changed again since the import, by someone who knew better.


class Importer(ABC, Generic[Item]):
    vocabulary: Vocabulary
    required: tuple[str, ...]
    rows_per_step = ROWS_PER_TABLE

    @abstractmethod
    def check(self, checker: Checker) -> list[Item]:
        """An item for each row of the checker's table, even for those that it rejects."""

    @abstractmethod
    def write(self, items: list[Item]) -> tuple[Tally, Callable[[], object]]:
        """Store good items. Also gives the step's journal."""

    @abstractmethod
    def shown(self, item: Item) -> dict[str, object]:
        """An item by field, for a preview."""

    def remarks(self, layout: Layout) -> list[str]:
        return layout.remarks()

    def survey(self, source: Source, options: Options) -> Layout:
        layout = survey(source.tables(), self.vocabulary, options)
        layout.require(*self.required)
        return layout

    def steps(
        self,
        source: Source,
        layout: Layout,
        *,
        dry_run: bool = False,
        resume_at: int = 0,
        record: Callable[[Step], None] = lambda step: None,
    ) -> Iterator[Step]:
        """Each step is a transaction of its own, which `record` is part of."""
        checker = Checker(layout)
        tables = (part for table in source.tables() for part in table.parts(self.rows_per_step))
        for number, table in enumerate(tables):
            checker.turn_to(table)
            items = self.check(checker)  # Even of done steps: later times may count on from them.
            if number < resume_at:
                continue
            good = [item for row, item in enumerate(items) if row not in checker.rejected]
            with transaction.atomic():
                tally, journal = self.write(good)
                rejected = in_order([*checker.rejected.values(), *tally.rejected])
                counts = Counts(
                    tally.stored,
                    tally.duplicates,
                    tally.corrected,
                    len(rejected),
                    len(table.skipped),
                )
                record(step := Step(number, table, counts, rejected, journal))
                transaction.set_rollback(dry_run)
            yield step


def _written(cell: object) -> object:
    if cell is None or isinstance(cell, float):
        return cell
    text = str(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    return text.encode(errors="replace").decode()
