"""Work orders: planned, then done or cancelled."""

from collections.abc import Mapping
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from fleet.db.locks import lock_devices
from fleet.models import Actor, Device
from fleet.validation.errors import ConflictError, InputError, quoted
from maintenance.alerts import triage
from maintenance.models import Action, Alert, WorkOrder
from maintenance.notifications.events import publish_order
from maintenance.work.deriving import derive

PLAN = ["kind", "due", "assignee", "note"]


def orders_for(actor: Actor) -> QuerySet[WorkOrder]:
    shown = "device__site", "device__line", "assigned_to", "planned_by", "closed_by"
    return WorkOrder.objects.visible_to(actor).select_related(*shown)


def backlog(actor: Actor) -> QuerySet[WorkOrder]:
    planned = orders_for(actor).filter(state=WorkOrder.State.PLANNED)
    return planned.order_by(F("due").asc(nulls_last=True), "pk")


@transaction.atomic
def plan(device: Device, actor: Actor, alert: Alert | None = None, **details: Any) -> WorkOrder:
    if alert and alert.device_id != device.pk:
        raise InputError(f"That alert is about {alert.device}, not {device}.")
    if lock_devices([device.pk])[device.pk].service == Device.Service.RETIRED:
        raise ConflictError(f"{device} is retired, so no work can be planned for it.")
    order = WorkOrder(device=device, alert=alert, planned_by=actor)
    _save(order, details)
    publish_order(order, "created")
    if alert:
        due = f", due {order.due}" if order.due else ""
        triage.take(triage.comment(actor, f"{order.get_kind_display()} planned{due}."), alert.pk)
    return order


@transaction.atomic
def replan(order: WorkOrder, **details: Any) -> WorkOrder:
    order = _lock_planned(order)
    _save(order, details)
    publish_order(order, "changed")
    if order.action_id or order.breakdown_id:  # Work that is logged may fulfil the new plan.
        derive([order.device_id], None)
        order.refresh_from_db()
    return order


@transaction.atomic
def close(order: WorkOrder, actor: Actor, **details: Any) -> Action:
    order = _lock_planned(order)
    details = {"kind": order.kind, "note": order.note, "external_id": order.external_id, **details}
    details["time"] = details.get("time") or timezone.now()
    action = Action.objects.create(device=order.device, logged_by=actor, **details)
    order.action, order.closed_as = action, action.kind
    order.save()
    derive([order.device_id], actor)
    action.refresh_from_db(fields=["alert"])
    return action


@transaction.atomic
def cancel(order: WorkOrder, actor: Actor | None) -> WorkOrder:
    order = _lock_planned(order)
    order.state, order.closed_by = WorkOrder.State.CANCELLED, actor
    order.save()
    publish_order(order, "closed")
    derive([order.device_id], actor)
    return order


def _save(order: WorkOrder, details: Mapping[str, Any]) -> None:
    for name, value in details.items():
        if name == "assignee":
            order.assigned_to = _person_or_outsider(value) if value else None
        else:
            setattr(order, name, value)
    try:  # The database keeps ids unique, also between calls that come at the same moment.
        with transaction.atomic():
            order.save()
    except IntegrityError:
        if not details.get("external_id"):
            raise
        raise ConflictError(f"Another order has the id {quoted(order.external_id)}.") from None


def _person_or_outsider(name: str) -> Actor:
    return Actor.objects.filter(user__username=name).first() or Actor.objects.without_account(name)


def _lock_planned(order: WorkOrder) -> WorkOrder:
    lock_devices([order.device_id])
    order = WorkOrder.objects.get(pk=order.pk)
    if order.state != WorkOrder.State.PLANNED:
        raise ConflictError(
            f"{order.closed_by or 'forgewatch'} has already marked this work as {order.state}."
        )
    return order
