"""A reading as the journal keeps it: one flat mapping."""

from fleet.definitions.headers import FAILURE
from fleet.ingest.parsing.rows import Row
from fleet.ingest.storage.journal import EXISTS, Facts
from fleet.ingest.storage.stored_readings import Content


def of_content(content: Content | None) -> Facts:
    if content is None:
        return {}
    failure = {} if content.failure_mode is None else {FAILURE: content.failure_mode}
    return {EXISTS: True, **content.values, **content.waveforms, **failure}


def of_row(row: Row) -> Facts:
    given: Facts = {EXISTS: True, **row.values, **row.waveforms}
    if row.failure:
        given[FAILURE] = row.failure.mode if row.failure.happened else None
    return given


def as_content(facts: Facts) -> Content:
    channels = {name: value for name, value in facts.items() if name not in {EXISTS, FAILURE}}
    return Content(
        {name: value for name, value in channels.items() if type(value) is not bytes},
        {name: value for name, value in channels.items() if type(value) is bytes},
        facts.get(FAILURE),
    )
