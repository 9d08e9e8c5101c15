"""Decides which column fills which field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fleet.definitions.headers import DEVICE, TIME, fold
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.units import SAME, conversion
from fleet.ingest.parsing.vocabulary import Certainty, Meaning, Vocabulary, split_unit
from fleet.validation.errors import InputError, quoted

_DATE_NAMES = {"date", "datum", "day", "fecha"}


@dataclass(frozen=True)
class Columns:
    headers: dict[str, str]  # By field.
    units: dict[str, str]  # By field, as the file or the options state them.
    ignored: list[str]
    date_header: str | None  # Set where the date stands apart from the time of day.


def match_columns(headers: Sequence[str], vocabulary: Vocabulary, options: Options) -> Columns:
    rivals: dict[str, dict[str, Meaning]] = {}
    for header, meaning in meanings(headers, vocabulary, options).items():
        rivals.setdefault(meaning.field, {})[header] = meaning
    date_header = _separate_date(rivals.get(TIME, {}))
    chosen, units = {}, {}
    for field, candidates in rivals.items():
        header, *others = (h for h in candidates if h != date_header)
        if others:
            raise InputError(
                f"The columns {quoted(header)} and {quoted(others[0])} both mean {field}. "
                f"Leave one out with --column {quoted(others[0] + '=')}."
            )
        chosen[field], units[field] = header, candidates[header].unit
        if not conversion(units[field], wanted := vocabulary.units.get(field, "")):
            raise InputError(
                f"The column {quoted(header)} is in {quoted(units[field])}, which cannot be "
                f"converted to {wanted}. Correct it with --unit {quoted(f'{header}={wanted}')}."
            )
    used = {*chosen.values(), date_header}
    return Columns(chosen, units, [h for h in headers if h not in used], date_header)


def meanings(
    headers: Sequence[str], vocabulary: Vocabulary, options: Options
) -> dict[str, Meaning]:
    """By header, the best claims to each field. Where two are equally good, both are given."""
    told, units = _by_header(options.column, headers), _by_header(options.unit, headers)
    replaced = {f for f, option in [(DEVICE, options.device), (TIME, options.start)] if option}
    rivals: dict[str, dict[str, Meaning]] = {}
    for header in headers:
        meaning = vocabulary.meaning(header)
        if header in told:
            meaning = _as_told(header, told[header], meaning, vocabulary)
        elif meaning and meaning.field in told.values():
            continue
        if meaning and not (meaning.field in replaced and meaning.certainty == Certainty.LOOSE):
            stated = meaning._replace(unit=units.get(header, meaning.unit))
            rivals.setdefault(meaning.field, {})[header] = stated
    return {
        header: meaning
        for field, candidates in rivals.items()
        for header, meaning in _best(field, candidates, vocabulary).items()
    }


def check_options_fit(headers: Sequence[str], options: Options) -> None:
    known = set(map(fold, headers))
    for option, stated in ("--column", options.column), ("--unit", options.unit):
        for header in stated:
            if fold(header) not in known:
                raise InputError(f"{option}: the file has no column {quoted(header)}.")


def _by_header(stated: Mapping[str, str], headers: Sequence[str]) -> dict[str, str]:
    """Options may spell a header loosely, unless that is another column's exact name."""
    loosely = {fold(name): value for name, value in stated.items() if name not in headers}
    found = ((header, stated.get(header, loosely.get(fold(header)))) for header in headers)
    return {header: value for header, value in found if value is not None} if stated else {}


def _as_told(
    header: str, field: str, guess: Meaning | None, vocabulary: Vocabulary
) -> Meaning | None:
    if not field:
        return None
    if field not in vocabulary.fields:
        raise InputError(f"--column: there is no field {quoted(field)}. {vocabulary.expectation}")
    unit = guess.unit if guess and guess.field == field else split_unit(header)[1]
    return Meaning(field, unit, Certainty.EXACT)


def _best(field: str, candidates: dict[str, Meaning], vocabulary: Vocabulary) -> dict[str, Meaning]:
    if len(candidates) == 1 or (field == TIME and _separate_date(candidates)):
        return candidates
    # A channel's name is no better a claim than its alias; `device` is better than `machine`.
    is_channel = field not in {DEVICE, TIME, *vocabulary.marks}
    enough = Certainty.ALIAS if is_channel else Certainty.EXACT
    needed = min(enough, max(meaning.certainty for meaning in candidates.values()))
    best = {h: m for h, m in candidates.items() if m.certainty >= needed}
    if (wanted := vocabulary.units.get(field)) and all(m.unit for m in best.values()):
        # The same quantity, given again in another unit.
        return {h: m for h, m in best.items() if conversion(m.unit, wanted) == SAME} or best
    return best


def _separate_date(candidates: Mapping[str, Meaning]) -> str | None:
    dates = [header for header in candidates if fold(split_unit(header)[0]) in _DATE_NAMES]
    return dates[0] if len(candidates) == 2 and len(dates) == 1 else None
