"""Turns bad verdicts into health alerts: one for a device, however many readings repeat it."""

from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any

from django.db.models import Max
from msgspec.structs import asdict

from fleet.db import bulk
from fleet.db.locks import lock_devices
from fleet.models import Device
from fleet.validation.limits import MAX_CLOCK_LEAD
from maintenance.alerts.lifecycle import Event, begin, record, step
from maintenance.models import Action, Alert, AlertEvent
from maintenance.notifications.routing import announce
from scoring.ml.core.findings import Band
from scoring.pipeline.worker import Scored

ALERTING_BANDS = {Band.REVIEW, Band.STOP}
CHANGED_BY_A_REPEAT = ["first_seen", "last_seen", "evidence_time", "evidence", "expected_loss"]


def raise_alerts(scored: list[Scored]) -> None:
    """Takes assessments sorted by device and time, in the transaction that stores them."""
    bad = [item for item in scored if item.is_news and item.verdict.band in ALERTING_BANDS]
    if not bad:
        return
    devices = lock_devices(item.device_id for item in bad)
    health = Alert.objects.live().filter(device__in=bulk.among(devices), kind=Alert.Kind.HEALTH)
    live = {alert.device_id: alert for alert in health.locked()}
    settled = _settled_until(set(devices))

    new, repeated, turns, news = [], [], [], []
    for device_id, group in groupby(bad, attrgetter("device_id")):
        device, until = devices[device_id], settled.get(device_id)
        items = [item for item in group if until is None or item.time > until]
        if not items or device.service != Device.Service.IN_SERVICE:
            continue
        if alert := live.get(device_id):
            alert.device = device
            if turn := _update(alert, items):
                turns.append(turn)
                news += [turn] if _is_worth_telling(turn, items) else []
            else:
                repeated.append(alert)
        else:
            alert = Alert(device=device, kind=Alert.Kind.HEALTH)
            alert.first_seen, alert.last_seen = items[0].time, items[-1].time
            _take_evidence(alert, _worst(items))
            new.append(alert)
    bulk.save(repeated, CHANGED_BY_A_REPEAT)
    record(turns)
    news += [*_untold(repeated), *begin(new)]
    announce([event for event in news if _is_from_gateway(event.alert)])


def _settled_until(device_ids: set[int]) -> dict[int, datetime]:
    """For each device, the time up to which people have already dealt with its readings."""
    devices = bulk.among(device_ids)
    fixes = Action.objects.filter(device__in=devices).exclude(kind=Action.Kind.INSPECTION)
    closed = Alert.objects.filter(
        device__in=devices, kind=Alert.Kind.HEALTH, state=Alert.State.RESOLVED
    )
    times = [
        *fixes.values_list("device").annotate(Max("time")),
        *closed.values_list("device").annotate(Max("last_seen")),
    ]
    return dict(sorted(times))


def _update(alert: Alert, items: list[Scored]) -> AlertEvent | None:
    """Gives the event for its history. A mere repeat has none."""
    worst, band_before = _worst(items), alert.band
    was, now = Band(alert.band).severity, worst.verdict.band.severity
    alert.first_seen = min(alert.first_seen, items[0].time)
    alert.last_seen = max(alert.last_seen, items[-1].time)
    if (now, worst.time) >= (was, alert.evidence_time):
        _take_evidence(alert, worst)
    has_returned = alert.cleared_at is not None and alert.last_seen >= alert.cleared_at
    if has_returned:
        alert.cleared_at = None

    if now > was:
        note = f"From {band_before} to {alert.band}: {worst.verdict.reason}"
        return step(alert, Event.WORSENED, note=note)
    return step(alert, Event.RETURNED, note=worst.verdict.reason) if has_returned else None


def _is_worth_telling(turn: AlertEvent, items: list[Scored]) -> bool:
    """A return is not, if it is milder than the alert was or the alert is shelved."""
    return _worst(items).verdict.band == turn.alert.band and turn.alert.state != Alert.State.SHELVED


def _untold(alerts: list[Alert]) -> Iterable[AlertEvent]:
    """The latest word on those that an import raised, so that nobody has heard of them."""
    untold = {a.pk: a for a in alerts if a.state == Alert.State.OPEN and not a.announced_at}
    if not untold:
        return []
    events = AlertEvent.objects.filter(
        alert__in=bulk.among(untold), kind__in=[Event.RAISED, Event.WORSENED]
    )
    latest = {event.alert_id: event for event in events}
    for pk, event in latest.items():
        event.alert = untold[pk]
    return latest.values()


def _is_from_gateway(alert: Alert) -> bool:
    """An import notifies nobody, however fresh its readings are."""
    heard = alert.device.gateway_seen_at
    return heard is not None and heard + MAX_CLOCK_LEAD >= alert.last_seen


def _take_evidence(alert: Alert, item: Scored) -> None:
    costs, risk = alert.device.machine_type.definition.costs, item.verdict.risk
    alert.band, alert.evidence_time = item.verdict.band.value, item.time
    alert.evidence = _evidence(item)
    alert.expected_loss = float(costs.failure * (costs.break_even_risk if risk is None else risk))


def _worst(items: list[Scored]) -> Scored:
    return max(items, key=lambda item: (item.verdict.band.severity, item.time))


def _evidence(item: Scored) -> dict[str, Any]:
    version_id, model = item.served
    return {
        **asdict(item.verdict),
        "time": item.time.isoformat(),
        "reading": item.values,
        "model_version": version_id,
        "stop_threshold": model.risk.bands.stop_at if model and model.risk else None,
    }
