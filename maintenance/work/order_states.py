"""Works out from a device's facts which of its work is still to do."""

from collections.abc import Mapping
from datetime import datetime

from django.utils import timezone

from fleet.db import bulk
from fleet.models import Actor, Device, FailureRecord
from maintenance.alerts.mending import Work
from maintenance.models import Action, Breakdown, WorkOrder
from maintenance.notifications.events import publish_order

State = WorkOrder.State


def settle_orders(devices: Mapping[int, Device], work: Work, actor: Actor | None) -> None:
    """Takes locked devices. A reported breakdown has a repair order until it has been mended."""
    reported = Breakdown.objects.filter(
        record__device__in=bulk.among(devices), record__source=FailureRecord.Source.REPORT
    )
    reports = reported.select_related("record").in_bulk()
    mended = {pk: next((a.time for a in reversed(work[pk]) if a.is_fix), None) for pk in devices}
    unmended = {
        pk: report
        for pk, report in reports.items()
        if not (time := mended[report.record.device_id]) or time < report.record.time
    }
    orders = list(WorkOrder.objects.filter(device__in=bulk.among(devices)).order_by("pk"))
    orders += [
        _repair_of(reports[pk]) for pk in sorted(unmended.keys() - {o.breakdown_id for o in orders})
    ]
    actions = {action.pk: action for pk in devices for action in work[pk]}
    broken_down: dict[int, datetime] = {}
    for order in orders:
        order.device, report = devices[order.device_id], reports.get(order.breakdown_id or 0)
        if order.state == State.CANCELLED and not order.has_lapsed:
            continue
        is_mended = report is not None and report.pk not in unmended
        # An order that the plant's maintenance system keeps is for that system to close.
        state = _state(
            order, actions.get(order.action_id or 0), is_mended and not order.external_id
        )
        _update(order, state, _note_of(report) if report else order.breakdown_note, actor)
        if report and not is_mended and state == State.PLANNED:
            time = report.record.time
            broken_down[order.device_id] = min(time, broken_down.get(order.device_id, time))
    changed = [d for pk, d in devices.items() if d.broken_down_at != broken_down.get(pk)]
    for device in changed:
        device.broken_down_at = broken_down.get(device.pk)
    bulk.save(changed, ["broken_down_at"])


def _state(order: WorkOrder, action: Action | None, is_mended: bool) -> WorkOrder.State:
    """An inspection finishes an order only if that was planned, or meant by its closer."""
    is_inspection = Action.Kind.INSPECTION in {order.kind, order.closed_as}
    if is_mended or (action and (action.is_fix or is_inspection)):
        return State.DONE
    is_baseless = order.breakdown_note and not order.breakdown_id
    if is_baseless or order.device.service == Device.Service.RETIRED:
        return State.CANCELLED
    return State.PLANNED


def _update(order: WorkOrder, state: WorkOrder.State, note: str, actor: Actor | None) -> None:
    is_new, has_turned = not order.pk, state != order.state
    if not (is_new or has_turned or note != order.breakdown_note):
        return
    if order.note == order.breakdown_note:  # A planner's own words stay.
        order.note = note
    order.breakdown_note = note
    if has_turned:
        order.state, order.has_lapsed = state, state == State.CANCELLED
        order.closed_by = None if state == State.PLANNED else actor
    order.save()
    if is_new:
        publish_order(order, "created")
    if has_turned or not is_new:
        publish_order(order, "closed" if has_turned and state != State.PLANNED else "changed")


def _repair_of(report: Breakdown) -> WorkOrder:
    return WorkOrder(
        device_id=report.record.device_id,
        kind=Action.Kind.REPAIR,
        due=timezone.localdate(),
        breakdown=report,
        planned_by_id=report.reported_by_id,
    )


def _note_of(report: Breakdown) -> str:
    return ": ".join(filter(None, ["Breakdown", report.record.mode]))
