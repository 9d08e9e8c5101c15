"""A device's lines over any period, at a cost that barely grows with its readings.

Time is cut into stretches. When the scoring worker has nothing else to do, it stores an outline of
each finished one. A long chart draws those, and reads only the rest from the readings.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta

import msgspec
import numpy as np
import pandas as pd
from django.db import transaction
from django.db.models import F, Q

from fleet import bulk, keyed
from fleet.definitions import Definition
from fleet.models import Device, Reading
from scoring.frames import load_readings
from scoring.lines import Line
from scoring.models import Outline

CADENCES_PER_STRETCH = 1_000
LONGEST_STRETCH = timedelta(days=366)
READINGS_PER_BUCKET = 100
FEWEST_READINGS = 10  # Of a stretch. An outline of fewer would be no quicker than they are.
MOST_READINGS_TO_READ = 20_000  # Outlines of fewer would look coarse.
READINGS_AT_A_TIME, OUTLINES_AT_A_TIME = 5_000, 200
RISK, ANOMALY_SCORE = "(risk)", "(anomaly score)"  # No channel's name has brackets.

Lines = dict[str, Line]


def lines_since(device: Device, since: datetime) -> Lines:
    """By channel, or RISK or ANOMALY_SCORE. One that never had a value is left out."""
    parts = defaultdict(list)
    for lines in _parts_since(device, since):
        for name, line in lines.items():
            parts[name].append(line)
    return {name: Line.joined(lines) for name, lines in parts.items()}


def mark_changed(
    definition: Definition, keys: Iterable[bulk.Key], newest: Mapping[int, datetime | None]
) -> None:
    """Have the finished stretches that hold these keys drawn afresh. `newest` is by device."""
    span = _span(definition)
    unfinished = {pk: _start(time or bulk.EPOCH, span) for pk, time in newest.items()}
    places = {(pk, _start(time, span)) for pk, time in keys if time < unfinished[pk]}
    if not places:
        return
    changed = [Outline(device_id=pk, start=start, end=start + span) for pk, start in sorted(places)]
    near = Outline.objects.filter(
        device__in=bulk.among({device_id for device_id, _ in places}),
        end__gt=min(outline.start for outline in changed),
        start__lt=max(outline.end for outline in changed),
    )
    # New rows get new ids, so a drawing that is under way cannot overwrite them with old news.
    stale = [
        pk
        for pk, device_id, start, end in near.values_list("pk", "device", "start", "end")
        if (device_id, start) in places or end - start != span
    ]
    Outline.objects.filter(pk__in=bulk.among(stale)).delete()
    firsts = [(outline.device_id, outline.start, outline.start) for outline in changed]
    some = keyed.keys_in(Reading, firsts, after=FEWEST_READINGS)
    counts = Counter((pk, _start(time, span)) for pk, time in some)
    Outline.objects.bulk_create(
        o for o in changed if counts[o.device_id, o.start] >= FEWEST_READINGS
    )


def draw_next() -> bool:
    """Draw some of one device's waiting outlines, and say whether there were any."""
    waiting = Outline.objects.filter(lines=None)
    if (first := waiting.select_related("device__machine_type").first()) is None:
        return False
    # A device that reports seldom has many small ones, and reading costs more than drawing.
    following = waiting.filter(device=first.device, start__gte=first.end)
    later = first.device.readings.filter(time__gte=first.start).order_by("time")
    if limit := later.values_list("time", flat=True)[READINGS_AT_A_TIME:].first():
        following = following.filter(end__lte=limit)
    outlines = [first, *following.order_by("start")[:OUTLINES_AT_A_TIME]]
    lines = _read(first.device, Q(time__gte=first.start, time__lt=max(o.end for o in outlines)))
    drawn = {outline.pk: _drawn(outline, lines) for outline in outlines}
    with transaction.atomic():
        for pk, (readings, content) in drawn.items():
            Outline.objects.filter(pk=pk).update(readings=readings, lines=content)
    return True


def _drawn(outline: Outline, lines: Lines) -> tuple[int, bytes]:
    """How many readings it stands for, and its content."""
    span = outline.start.timestamp(), outline.end.timestamp()
    parts = {
        name: part for name, line in lines.items() if len((part := line.between(*span)).values)
    }
    readings = max((len(line.values) for line in parts.values()), default=0)
    buckets = 1 + readings // READINGS_PER_BUCKET
    content = {name: line.thinned(buckets).to_bytes() for name, line in parts.items()}
    return readings, msgspec.msgpack.encode(content)


def _parts_since(device: Device, since: datetime) -> Iterator[Lines]:
    drawn = device.outlines.filter(
        start__gte=since, end=F("start") + _span(device.machine_type.definition)
    ).exclude(lines=None)
    outlines = list(drawn.order_by("start").values_list("start", "end", "readings", "lines"))
    if sum(readings for _, _, readings, _ in outlines) > MOST_READINGS_TO_READ:
        for start, end, _, content in outlines:
            if since < start:
                yield _read(device, Q(time__gte=since, time__lt=start))
            packed = msgspec.msgpack.decode(content or b"")
            yield {name: Line.from_bytes(points) for name, points in packed.items()}
            since = end
    yield _read(device, Q(time__gte=since))


def _read(device: Device, period: Q) -> Lines:
    definition = device.machine_type.definition
    readings = load_readings(definition, device.readings.filter(period).order_by("time"))
    if readings.empty:
        return {}
    assessments = device.assessments.filter(period).order_by("time")
    figures = pd.DataFrame(
        list(assessments.values_list("time", "risk", "anomaly_score")),
        columns=["time", RISK, ANOMALY_SCORE],
    )
    channels = [name for name, channel in definition.channels.items() if channel.is_numeric]
    return _lines(figures, [RISK, ANOMALY_SCORE]) | _lines(readings, channels)


def _lines(frame: pd.DataFrame, names: list[str]) -> Lines:
    seconds = pd.DatetimeIndex(frame["time"]).as_unit("us").astype(np.int64).to_numpy() / 1e6
    lines = {name: Line.through(seconds, frame[name].to_numpy(float)) for name in names}
    return {name: line for name, line in lines.items() if len(line.values)}


def _span(definition: Definition) -> timedelta:
    return min(definition.cadence, LONGEST_STRETCH / CADENCES_PER_STRETCH) * CADENCES_PER_STRETCH


def _start(time: datetime, span: timedelta) -> datetime:
    return time - (time - bulk.EPOCH) % span
