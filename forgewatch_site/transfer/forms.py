from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict

from fleet.ingest.parsing import options
from fleet.ingest.parsing.columns import meanings
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.table import Table, as_text
from fleet.ingest.parsing.vocabulary import Vocabulary
from fleet.models import Import
from fleet.validation.limits import MAX_UPLOAD_BYTES

COLUMNS_SHOWN = 300  # Django takes 1,000 fields in a form. Further columns keep their guesses.
LABELS = {name: name.replace("_", " ").capitalize() for name in options.NAMES} | {
    "device": "Machine name",
    "start": "First time",
    "column": "Columns",
}


def in_page_terms(message: str) -> str:
    plain = options.without_arguments(message)
    worded = options.reworded(plain, lambda name: f"“{LABELS[name]}”")
    return worded.replace("--type", "“Machine type”").replace("--kind", "“Kinds of work”")


class UploadForm(forms.Form):
    file = forms.FileField(help_text="CSV, Excel, Parquet or JSON, as it is. It may be gzipped.")
    kind = forms.ChoiceField(
        label="It holds",
        choices=Import.Kind.choices,
        initial=Import.Kind.READINGS,
        widget=forms.RadioSelect,
    )

    def clean_file(self) -> "UploadedFile[bytes]":
        file: UploadedFile[bytes] = self.cleaned_data["file"]
        if (file.size or 0) > MAX_UPLOAD_BYTES:
            raise forms.ValidationError(
                f"An upload may be {MAX_UPLOAD_BYTES >> 30} GiB at most. "
                "Gzip it, or use the command import_readings."
            )
        return file


class OptionsForm(forms.Form):
    RARE = ("repeated_hour", "decimal_mark", "encoding", "sheet")

    def __init__(self, upload: Import, data: QueryDict | None) -> None:
        super().__init__(data, initial=upload.options, label_suffix="")
        names = {
            Import.Kind.READINGS: ("device", "start", "time_zone", "date_order", *self.RARE),
            Import.Kind.DEVICES: ("encoding", "sheet"),
            Import.Kind.ACTIONS: ("device", "time_zone", "date_order", *self.RARE),
        }[Import.Kind(upload.kind)]
        if upload.kind == Import.Kind.ACTIONS:
            self.fields["kind"] = forms.CharField(
                label="Kinds of work",
                required=False,
                help_text="Your codes, then a kind for all others: PM02=replacement, repair",
            )
        for name in names:
            about: dict[str, Any] = {"label": LABELS[name], "help_text": options.HELP[name]}
            if name in options.CHOICES:
                choices = [
                    (c.value, c.replace("-", " ").capitalize()) for c in options.CHOICES[name]
                ]
                choices.insert(0, ("", "As the file shows"))
                self.fields[name] = forms.ChoiceField(choices=choices, required=False, **about)
            else:
                self.fields[name] = forms.CharField(max_length=100, required=False, **about)


@dataclass(frozen=True)
class ColumnChoice:
    """One line of the mapping."""

    key: str
    header: str
    examples: str
    field: str
    guessed_unit: str
    unit: str
    wanted_unit: str | None  # None where the field is not a number.


def column_choices(
    table: Table, vocabulary: Vocabulary, remembered: Options, data: QueryDict
) -> list[ColumnChoice]:
    usable = {h: f for h, f in remembered.column.items() if f in {"", *vocabulary.fields}}
    basis = Options(remembered.device, remembered.start, column=usable)
    guesses = meanings(table.headers, vocabulary, basis)
    choices = []
    for header in table.headers[:COLUMNS_SHOWN]:
        key, guess = sha256(ascii(header).encode()).hexdigest()[:12], guesses.get(header)
        field = data.get(f"field-{key}", guess.field if guess else "")
        unit = data.get(f"unit-{key}", remembered.unit.get(header, ""))
        examples = filter(None, (as_text(cell)[:24] for cell in table.column(header)[:50]))
        choices.append(
            ColumnChoice(
                key,
                header,
                " · ".join(list(dict.fromkeys(examples))[:3]),
                field if field in vocabulary.fields else "",
                guess.unit if guess else "",
                "".join(filter(str.isprintable, unit.strip()[:100])),
                vocabulary.units.get(field),
            )
        )
    return choices
