"""The stored readings next to some others. The anomaly head counts readings, not time."""

from datetime import datetime

import pandas as pd

from fleet import bulk
from fleet.definitions import Definition
from fleet.models import Reading
from scoring.frames import load_keys


def with_forerunners(definition: Definition, readings: pd.DataFrame, count: int) -> pd.DataFrame:
    """`readings`, then as context the `count` stored ones before each."""
    if "is_context" not in readings:
        readings = readings.assign(is_context=False)
    is_context = readings["is_context"].to_numpy(bool)
    own = readings[~is_context & (readings["device"] > 0)].dropna(subset="time")
    times: dict[int, set[datetime]] = {}
    for device, time in zip(own["device"], own["time"].array.to_pydatetime(), strict=True):
        times.setdefault(device, set()).add(time)
    keys = [(pk, time) for pk, given in times.items() for time in _before(pk, given, count)]
    if not keys:
        return readings
    stored = [frame.assign(is_context=True) for _, _, frame in load_keys(definition, keys)]
    frame = pd.concat([readings, *stored], ignore_index=True)
    # Context that was there already lacks its waveforms.
    is_repeat = frame["is_context"] & frame.duplicated(["device", "time"], keep="last")
    return frame[~is_repeat].reset_index(drop=True)


def followers(device_id: int, first: datetime, last: datetime, count: int) -> list[bulk.Key]:
    """The stored readings whose forerunners may be among those from `first` to `last`."""
    keys = Reading.objects.filter(device=device_id).order_by("time").values_list("device", "time")
    return [*keys.filter(time__gt=first, time__lte=last), *keys.filter(time__gt=last)[:count]]


def _before(device_id: int, given: set[datetime], count: int) -> list[datetime]:
    times = (
        Reading.objects.filter(device=device_id).order_by("-time").values_list("time", flat=True)
    )
    stored = {*times.filter(time__lt=min(given))[:count]}
    if len(given) > 1:
        stored |= {*times.filter(time__range=(min(given), max(given)))}
    found, left = [], 0
    for time in sorted(stored | given, reverse=True):
        if time in given:
            left = count
        elif left:
            found.append(time)
            left -= 1
    return found
