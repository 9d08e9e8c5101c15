"""Turns bad verdicts into health alerts: one for a device, however many readings repeat it."""

from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any

from django.db.models import Max

from fleet.models import Device
from maintenance.models import Action, Alert, AlertEvent
from scoring.ml.findings import Band
from scoring.worker import Scored

ALERTING_BANDS = {Band.REVIEW, Band.STOP}


def raise_alerts(scored: list[Scored]) -> None:
    """Takes assessments sorted by device and time, in the transaction that stores them."""
    bad = [item for item in scored if item.is_news and item.verdict.band in ALERTING_BANDS]
    if not bad:
        return
    device_ids = {item.device_id for item in bad}
    # Logging an action takes the same lock, so a repair and a reading cannot miss each other.
    list(Device.objects.select_for_update(no_key=True).filter(pk__in=device_ids).order_by("name"))
    health = Alert.objects.filter(device__in=device_ids, kind=Alert.Kind.HEALTH)
    live = {alert.device_id: alert for alert in health.live().select_for_update()}
    settled = _settled_until(device_ids)

    for device_id, group in groupby(bad, attrgetter("device_id")):
        until = settled.get(device_id)
        if items := [item for item in group if until is None or item.time > until]:
            if device_id in live:
                _update(live[device_id], items)
            else:
                _raise(items)


def _settled_until(device_ids: set[int]) -> dict[int, datetime]:
    """For each device, the time up to which people have already dealt with its readings."""
    fixes = Action.objects.filter(device__in=device_ids).exclude(kind=Action.Kind.INSPECTION)
    closed = Alert.objects.filter(
        device__in=device_ids, kind=Alert.Kind.HEALTH, state=Alert.State.RESOLVED
    )
    times = [
        *fixes.values_list("device").annotate(Max("time")),
        *closed.values_list("device").annotate(Max("last_seen")),
    ]
    return dict(sorted(times))


def _raise(items: list[Scored]) -> None:
    worst = _worst(items)
    alert = Alert.objects.create(
        device_id=worst.device_id,
        kind=Alert.Kind.HEALTH,
        band=worst.verdict.band.value,
        first_seen=items[0].time,
        last_seen=items[-1].time,
        evidence_time=worst.time,
        evidence=_evidence(worst),
    )
    _record(alert, AlertEvent.Kind.RAISED)


def _update(alert: Alert, items: list[Scored]) -> None:
    worst = _worst(items)
    was, now = Band(alert.band).severity, worst.verdict.band.severity
    alert.first_seen = min(alert.first_seen, items[0].time)
    alert.last_seen = max(alert.last_seen, items[-1].time)
    if (now, worst.time) >= (was, alert.evidence_time):
        alert.band, alert.evidence_time = worst.verdict.band.value, worst.time
        alert.evidence = _evidence(worst)
    if now > was:
        alert.state = Alert.State.OPEN  # Whoever acknowledged a review has not seen this stop.
        _record(alert, AlertEvent.Kind.WORSENED)
    alert.save(
        update_fields=["first_seen", "last_seen", "band", "evidence_time", "evidence", "state"]
    )


def _worst(items: list[Scored]) -> Scored:
    return max(items, key=lambda item: (item.verdict.band.severity, item.time))


def _evidence(item: Scored) -> dict[str, Any]:
    version_id, model = item.served
    return {
        **item.verdict._asdict(),
        "time": item.time.isoformat(),
        "reading": item.values,
        "model_version": version_id,
        "stop_threshold": model.risk.bands.stop_at if model and model.risk else None,
    }


def _record(alert: Alert, kind: AlertEvent.Kind) -> None:
    alert.events.create(kind=kind, note=alert.evidence["reason"], evidence=alert.evidence)
