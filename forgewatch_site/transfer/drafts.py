"""An upload before it is imported: what it seems to hold, and how it would be read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import msgspec

from fleet.ingest.formats import DataFile
from fleet.ingest.imports import uploads
from fleet.ingest.imports.devices import DevicesImporter
from fleet.ingest.imports.importer import Importer
from fleet.ingest.imports.readings import ReadingsImporter
from fleet.ingest.parsing.checker import Checker, Rejection, in_order
from fleet.ingest.parsing.options import Options, parse_codes
from fleet.ingest.parsing.table import Table
from fleet.ingest.parsing.vocabulary import ANY_READINGS, Vocabulary, readings_vocabulary
from fleet.models import Import, Job, MachineType
from fleet.validation.errors import InputError
from maintenance.work.importer import ActionsImporter

ROWS_SHOWN = 8
OF_ONE_FILE = ("device", "start")  # Remembering these would put one machine's data on another.


@dataclass(frozen=True)
class Preview:
    rows_checked: int
    fields: list[str]
    rows: list[list[object]]
    rejected_count: int
    rejected: list[tuple[str, Rejection]]
    remarks: list[str]
    zone: str


def importer_of(upload: Import) -> Importer[Any]:
    if upload.kind == Import.Kind.DEVICES:
        return DevicesImporter(upload.machine_type)
    if upload.kind == Import.Kind.ACTIONS:
        kinds = parse_codes((upload.options.get("kind") or "").split(","))
        return ActionsImporter(upload.machine_type, upload.uploaded_by, kinds)
    if upload.machine_type is None:
        raise InputError("Choose the type of machine that these readings are from.")
    return ReadingsImporter(upload.machine_type)


def vocabulary_of(upload: Import) -> Vocabulary:
    if upload.kind == Import.Kind.READINGS:
        machine_type = upload.machine_type
        return readings_vocabulary(machine_type.definition) if machine_type else ANY_READINGS
    return (DevicesImporter if upload.kind == Import.Kind.DEVICES else ActionsImporter).vocabulary


def options_of(upload: Import) -> Options:
    return msgspec.convert(upload.options, Options)


@contextmanager
def opened(upload: Import) -> Iterator[DataFile]:
    with uploads.opened(upload) as stream:
        yield DataFile(stream, vocabulary_of(upload), options_of(upload))


def first_table(upload: Import) -> Table:
    with opened(upload) as file:
        return next(file.tables(), Table([], []))


def guess_settings(upload: Import) -> None:
    """Those of the last such file; or else the type that explains the most of its columns."""
    with suppress(InputError):  # The review page shows it, beside the options that mend it.
        headers = first_table(upload).headers
        upload.headers_digest = sha256(ascii(sorted(headers)).encode()).hexdigest()
        alike = Import.objects.filter(
            kind=upload.kind, headers_digest=upload.headers_digest, job__state=Job.State.DONE
        )
        if last := alike.filter(undo_job=None).order_by("pk").last():
            upload.machine_type = last.machine_type
            upload.options = {k: v for k, v in last.options.items() if k not in OF_ONE_FILE}
        elif upload.kind == Import.Kind.READINGS:
            fits = {t: _fit(t, list(headers)) for t in MachineType.objects.all()}
            upload.machine_type = max(filter(fits.get, fits), key=fits.__getitem__, default=None)
        upload.save()


def preview(upload: Import, table: Table) -> Preview:
    importer = importer_of(upload)
    layout = importer.survey(table, options_of(upload))
    checker = Checker(layout)
    checker.turn_to(table)
    good = [item for row, item in enumerate(importer.check(checker)) if row not in checker.rejected]
    shown = list(map(importer.shown, good[:ROWS_SHOWN]))
    filled = {field for row in shown for field, value in row.items() if value not in (None, "")}
    fields = [field for field in importer.vocabulary.fields if field in filled]
    rejected = in_order(list(checker.rejected.values()))
    return Preview(
        len(table),
        fields,
        [[row.get(field) for field in fields] for row in shown],
        len(rejected),
        [(table.where(rejection.row), rejection) for rejection in rejected[:ROWS_SHOWN]],
        [*importer.remarks(layout), *table.skip_notes()[:ROWS_SHOWN]],
        str(layout.read_time.zone),
    )


def _fit(machine_type: MachineType, headers: list[str]) -> int:
    """How many of its channels have a column; but 0 unless that is at least half of them."""
    channels = machine_type.definition.channels
    meanings = map(readings_vocabulary(machine_type.definition).meaning, headers)
    found = len({meaning.field for meaning in meanings if meaning} & channels.keys())
    return found if 2 * found >= len(channels) else 0
