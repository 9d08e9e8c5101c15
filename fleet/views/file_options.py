"""The controls that say how a file is read, for every page that takes one."""

from collections.abc import Iterable
from typing import Any

from django import forms

from fleet.ingest.parsing import options

LABELS = {name: name.replace("_", " ").capitalize() for name in options.NAMES} | {
    "device": "Machine name",
    "start": "First time",
    "column": "Columns",
}
USUAL = ("device", "start", "time_zone", "date_order")
RARE = ("time_format", "repeated_hour", "decimal_mark", "encoding", "sheet")


def in_page_terms(message: str) -> str:
    """A message that names a page's controls, and no command's options."""
    plain = options.without_arguments(message)
    worded = options.reworded(plain, lambda name: f"“{LABELS[name]}”")
    return worded.replace("--type", "“Machine type”").replace("--kind", "“Kinds of work”")


def option_fields(names: Iterable[str]) -> dict[str, forms.Field]:
    return {name: _field(name) for name in names}


def _field(name: str) -> forms.Field:
    about: dict[str, Any] = {"label": LABELS[name], "help_text": options.HELP[name]}
    if name in options.CHOICES:
        choices = [(c.value, c.replace("-", " ").capitalize()) for c in options.CHOICES[name]]
        choices.insert(0, ("", "As the file shows"))
        return forms.ChoiceField(choices=choices, required=False, **about)
    if name in options.PAIRS:
        about["help_text"] += " One to a line."
        return _Lines(required=False, widget=forms.Textarea({"rows": 2}), **about)
    return forms.CharField(max_length=100, required=False, **about)


class _Lines(forms.CharField):
    def clean(self, value: Any) -> list[str]:
        return [line for line in super().clean(value).splitlines() if line.strip()]
