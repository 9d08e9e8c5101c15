"""Gives a device a baseline of its own, between trainings."""

from datetime import datetime

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from fleet.jobs.pending_scores import mark_unscored
from fleet.jobs.wake_workers import Task, wake
from fleet.models import Actor, Device, MachineType, Reading
from fleet.validation.errors import InputError
from scoring.ml.anomaly.baseline import Baseline
from scoring.ml.anomaly.baseline_fitting import MIN_OWN_READINGS, learn_baseline, running
from scoring.ml.anomaly.head import AnomalyHead
from scoring.ml.anomaly.signals import FeatureLayout, Signals
from scoring.models.baselines import HealthyPeriod
from scoring.pipeline import baselines
from scoring.pipeline.registry import served_model
from scoring.training import healthy_periods

LEARNING_READINGS = 1_000  # What a period with no end waits for.
DOUBTFUL_SHARE = 0.1  # Of its readings, anomalous for the type.


def active_head(machine_type: MachineType) -> tuple[FeatureLayout, AnomalyHead]:
    model = served_model(machine_type).model
    if not (model and model.anomaly):
        raise InputError(
            f"The type {machine_type.key} has no active anomaly model. Import some healthy "
            f"running, then run `forgewatch train --type {machine_type.key} --detector glass-box "
            "--activate`."
        )
    return FeatureLayout(model.definition), model.anomaly


def mark_healthy(
    device: Device, start: datetime | None, end: datetime | None, actor: Actor
) -> None:
    """Take a person's word for a period. One with no end lasts until it has enough readings."""
    layout, head = active_head(device.machine_type)
    period = HealthyPeriod(device=device, start=start, end=end, marked_by=actor)
    readings = _readings_if_enough(period, layout, head)
    baseline = None if readings is None else _learn(layout, head, _signals(layout, head, readings))
    if end and not baseline:
        raise InputError(
            f"A baseline needs {MIN_OWN_READINGS} readings of the machine running, with sensors "
            "that vary. Choose a longer period."
        )
    with transaction.atomic():
        _lock(device)
        period.save()
        device.baselines.all().delete()
        if baseline:
            baselines.store(device.pk, head.lineage, baseline)
        _judge_again(device)


def learn_due_baselines() -> None:
    for machine_type in MachineType.objects.all():
        model = served_model(machine_type).model
        if model and model.anomaly:
            layout, head = FeatureLayout(model.definition), model.anomaly
            waiting = machine_type.devices.exclude(baselines__lineage=head.lineage)
            waiting = waiting.exclude(healthy_period__is_doubted=True)
            for device in waiting.select_related("healthy_period"):
                _learn_if_due(device, layout, head)


def _learn_if_due(device: Device, layout: FeatureLayout, head: AnomalyHead) -> None:
    period = healthy_periods.period_of(device)
    if (readings := _readings_if_enough(period, layout, head)) is None:
        return
    signals = _signals(layout, head, readings)
    is_trusted = period.marked_by or period.end or _is_like_its_type(layout, head, signals)
    baseline = _learn(layout, head, signals) if is_trusted else None
    with transaction.atomic():
        _lock(device)
        now = HealthyPeriod.objects.get_or_create(device=device)[0]
        if (now.start, now.end, now.marked_by_id) != (
            period.start,
            period.end,
            period.marked_by_id,
        ):
            return  # Somebody has marked another period meanwhile.
        if baseline:
            baselines.store(device.pk, head.lineage, baseline)
            _judge_again(device)
        else:
            HealthyPeriod.objects.filter(device=device).update(is_doubted=True)


def _readings_if_enough(
    period: HealthyPeriod, layout: FeatureLayout, head: AnomalyHead
) -> QuerySet[Reading] | None:
    """The readings to learn from, once there are enough."""
    readings = healthy_periods.running_in(period, layout, head.setup.stopped_below)
    if not period.end:
        readings = readings[:LEARNING_READINGS]
    enough = MIN_OWN_READINGS if period.end else LEARNING_READINGS
    return readings if readings.count() >= enough else None


def _signals(layout: FeatureLayout, head: AnomalyHead, readings: QuerySet[Reading]) -> Signals:
    frames = healthy_periods.frames_of(layout, healthy_periods.sampled_keys(readings))
    return running(layout, head.setup, Signals.join([head.read(layout, f) for f in frames]))


def _is_like_its_type(layout: FeatureLayout, head: AnomalyHead, signals: Signals) -> bool:
    """A device that was faulty from the start must not teach itself that the fault is normal."""
    flagged = head.examine(layout, signals).score(head.threshold) > 1
    return bool(np.sum(flagged) <= max(DOUBTFUL_SHARE, 2 * head.threshold.rate) * len(signals))


def _learn(layout: FeatureLayout, head: AnomalyHead, signals: Signals) -> Baseline | None:
    if len(signals) < MIN_OWN_READINGS:
        return None
    baseline = learn_baseline(layout, signals, head.setup.window).baseline
    return baseline if baseline.expectation.is_judged.any() else None


def _lock(device: Device) -> None:
    Device.objects.locked().get(pk=device.pk)


def _judge_again(device: Device) -> None:
    if device.newest_reading_time:
        newest = device.pk, device.newest_reading_time
        mark_unscored([newest], is_history=device.gateway_seen_at is None)
        wake(Task.READINGS)
