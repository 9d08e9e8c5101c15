"""Finds the readings of a device's healthy period."""

from collections.abc import Iterator
from typing import cast

import pandas as pd
from django.db.models import FloatField, QuerySet
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Abs, Cast

from fleet.db import bulk
from fleet.models import Device, Reading
from scoring.ml.anomaly.signals import FeatureLayout, sample_runs
from scoring.models.baselines import HealthyPeriod
from scoring.pipeline.frames import load_keys

MAX_READINGS = 5_000  # Of one device; a longer period is sampled.


def period_of(device: Device) -> HealthyPeriod:
    return getattr(device, "healthy_period", None) or HealthyPeriod(device=device)


def speed_of(layout: FeatureLayout) -> Abs | None:
    if layout.speed is None:
        return None
    name = layout.operating[layout.speed].name
    return Abs(Cast(KeyTextTransform(name, "values"), FloatField()))


def running_in(
    period: HealthyPeriod, layout: FeatureLayout, stopped_below: float
) -> QuerySet[Reading]:
    readings = Reading.objects.filter(device=period.device_id).order_by("time")
    if period.start:
        readings = readings.filter(time__gte=period.start)
    if period.end:
        readings = readings.filter(time__lte=period.end)
    if (speed := speed_of(layout)) is not None:
        readings = readings.alias(speed=speed).filter(speed__gt=stopped_below)
    return readings


def sampled_keys(readings: QuerySet[Reading]) -> list[bulk.Key]:
    keys = cast(list[bulk.Key], list(readings.values_list("device", "time")))
    return [keys[row] for row in sample_runs(len(keys), MAX_READINGS)]


def frames_of(layout: FeatureLayout, keys: list[bulk.Key]) -> Iterator[pd.DataFrame]:
    return (frame for _, _, frame in load_keys(layout.definition, keys))
