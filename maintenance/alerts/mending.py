"""Works out from a device's facts which work answered which health alert, and which are live."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from operator import attrgetter

from django.db.models import F
from django.utils import timezone

from fleet.db import bulk
from fleet.models import Actor, Device
from maintenance.alerts.lifecycle import Event, record, step
from maintenance.models import Action, Alert, AlertEvent, WorkOrder
from maintenance.notifications.routing import announce
from scoring.ml.core.findings import Band

Work = Mapping[int, list[Action]]  # By device, oldest first.


def work_on(device_ids: Collection[int]) -> Work:
    work = defaultdict(list)
    for action in Action.objects.filter(device__in=bulk.among(device_ids)).order_by("time", "pk"):
        work[action.device_id].append(action)
    return work


def settle_alerts(devices: Mapping[int, Device], work: Work, actor: Actor | None) -> None:
    """Takes locked devices. `actor` made the change, and signs what follows from it."""
    alerts = defaultdict(list)
    health = Alert.objects.filter(device__in=bulk.among(devices), kind=Alert.Kind.HEALTH)
    for alert in health.locked():
        alert.device = devices[alert.device_id]
        alerts[alert.device_id].append(alert)
    if not alerts:
        return
    orders = WorkOrder.objects.filter(device__in=bulk.among(alerts), alert__kind=Alert.Kind.HEALTH)
    planned_for = dict(orders.exclude(action=None).values_list("action", "alert"))

    events, relinked_alerts, relinked_work = [], [], []
    for device_id, own in alerts.items():
        fixes = [action for action in work[device_id] if action.is_fix]
        for alert in own:
            before, alert.resolved_by_action = alert.resolved_by_action_id, first_mend(alert, fixes)
            if event := _turn(alert, actor, is_latest=alert is own[-1]):
                events.append(event)
            elif alert.resolved_by_action_id != before:
                relinked_alerts.append(alert)
        events += _inherit_stop(own, actor)
        own.sort(key=_start)
        for action in work[device_id]:
            answered = planned_for.get(action.pk) or _standing_at(action.time, own)
            if action.alert_id != answered:
                action.alert_id = answered
                relinked_work.append(action)
    bulk.save(relinked_alerts, ["resolved_by_action"])
    bulk.save(relinked_work, ["alert"])
    announce([event for event in record(events) if event.kind != Event.RESOLVED])


def settle_late_alerts(alerts: Iterable[Alert]) -> None:
    """For alerts that are new or now begin earlier: work that is logged already may answer them."""
    if devices := {alert.pk: alert.device for alert in alerts}:
        late = Alert.objects.filter(
            pk__in=bulk.among(devices), device__actions__time__gte=F("first_seen")
        )
        if found := {devices[pk].pk: devices[pk] for pk in late.values_list("pk", flat=True)}:
            settle_alerts(found, work_on(found), None)


def first_mend(alert: Alert, fixes: list[Action]) -> Action | None:
    """The first of the fixes, which are in order of time, that followed its last bad reading."""
    arrived = alert.last_arrived_at or alert.last_seen
    start = bisect_left(fixes, min(alert.last_seen, arrived), key=attrgetter("time"))
    for fix in fixes[start:]:
        # Whatever a gateway's clock says, a reading was measured before it arrived.
        if fix.time >= alert.last_seen or fix.logged_at >= arrived:
            return None if alert.closed_at and fix.time > alert.closed_at else fix
    return None


def _turn(alert: Alert, actor: Actor | None, *, is_latest: bool) -> AlertEvent | None:
    """Resolves or reopens it, if its state is not the one that the facts imply."""
    fix, device = alert.resolved_by_action, alert.device
    is_over = bool(fix or alert.closed_at or device.service != Device.Service.IN_SERVICE)
    if alert.is_live and is_over:
        alert.resolved_at = timezone.now()
        note = f"The machine is {device.get_service_display().lower()}."
        if fix:
            note = ": ".join(filter(None, [fix.get_kind_display(), fix.note]))
        return step(alert, Event.RESOLVED, actor, note)
    if not (alert.is_live or is_over) and is_latest:
        alert.resolved_at = None
        return step(alert, Event.REOPENED, actor, "It is in service, and no work has mended it.")
    return None


def _inherit_stop(alerts: list[Alert], actor: Actor | None) -> list[AlertEvent]:
    """A stop that has lost its work cannot reopen beside a newer alert, so that one takes it on."""
    *earlier, latest = alerts
    if not (latest.is_live and latest.band == Band.REVIEW):
        return []
    for stop in reversed(earlier):
        if stop.resolved_by_action or stop.closed_at:
            break  # Whoever dealt with that one dealt with all before it.
        if stop.band == Band.STOP:
            latest.band, latest.expected_loss = stop.band, stop.expected_loss
            latest.evidence, latest.evidence_time = stop.evidence, stop.evidence_time
            note = f"No work has mended its earlier stop after all: {stop.evidence['reason']}"
            return [step(latest, Event.WORSENED, actor, note)]
    return []


def _start(alert: Alert) -> datetime:
    return min(alert.first_seen, alert.raised_at)


def _standing_at(time: datetime, alerts: list[Alert]) -> int | None:
    if not (count := bisect_right(alerts, time, key=_start)):
        return None
    alert = alerts[count - 1]
    end = alert.resolved_by_action.time if alert.resolved_by_action else alert.closed_at
    return alert.pk if end is None or time <= end else None
