"""Finds the life events next to each reading."""

from typing import Literal

import pandas as pd


def note_renewals(readings: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Adds `renewed_at`: the time of the device's last renewal before each reading, if any."""
    return readings.assign(renewed_at=_nearest(readings, events, ["renewal"], "backward"))


def next_event(
    readings: pd.DataFrame, events: pd.DataFrame, *kinds: str
) -> "pd.Series[pd.Timestamp]":
    """For each reading, the time of its device's first such event at or after it."""
    return _nearest(readings, events, list(kinds), "forward")


def _nearest(
    readings: pd.DataFrame,
    events: pd.DataFrame,
    kinds: list[str],
    direction: Literal["forward", "backward"],
) -> "pd.Series[pd.Timestamp]":
    keys = readings[["device", "time"]].dropna().sort_values("time")
    found = events.loc[events["kind"].isin(kinds), ["device", "time"]].astype(keys.dtypes.to_dict())
    merged = pd.merge_asof(
        keys,
        found.assign(event=found["time"]).sort_values("time"),
        on="time",
        by="device",
        direction=direction,
        allow_exact_matches=direction == "forward",
    )
    return merged["event"].set_axis(keys.index).reindex(readings.index)
