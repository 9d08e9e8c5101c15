"""Work orders: planned, then done or cancelled."""

from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet

from fleet.db.locks import lock_devices
from fleet.models import Actor, Device
from fleet.validation.errors import ConflictError, InputError
from maintenance.alerts import triage
from maintenance.models import Action, Alert, WorkOrder
from maintenance.work.actions import log_action

PLAN = ["kind", "due", "assignee", "note"]


def orders_for(actor: Actor) -> QuerySet[WorkOrder]:
    shown = "device__site", "device__line", "planned_by", "closed_by"
    return WorkOrder.objects.visible_to(actor).select_related(*shown)


def backlog(actor: Actor) -> QuerySet[WorkOrder]:
    planned = orders_for(actor).filter(state=WorkOrder.State.PLANNED)
    return planned.order_by(F("due").asc(nulls_last=True), "pk")


@transaction.atomic
def plan(device: Device, actor: Actor, alert: Alert | None = None, **details: Any) -> WorkOrder:
    if alert and alert.device_id != device.pk:
        raise InputError(f"That alert is about {alert.device}, not {device}.")
    order = device.work_orders.create(alert=alert, planned_by=actor, **details)
    if alert:
        due = f", due {order.due}" if order.due else ""
        triage.take(triage.comment(actor, f"{order.get_kind_display()} planned{due}."), alert.pk)
    return order


@transaction.atomic
def replan(order: WorkOrder, **details: Any) -> WorkOrder:
    order = _lock_planned(order)
    for name, value in details.items():
        setattr(order, name, value)
    order.save()
    return order


@transaction.atomic
def close(order: WorkOrder, actor: Actor, **details: Any) -> Action:
    order = _lock_planned(order)
    alert = order.alert if order.alert and order.alert.kind == Alert.Kind.HEALTH else None
    details = {"kind": order.kind, "note": order.note, **details}
    order.action = log_action(order.device, actor=actor, alert=alert, **details)
    order.state, order.closed_by = WorkOrder.State.DONE, actor
    order.save()
    return order.action


@transaction.atomic
def cancel(order: WorkOrder, actor: Actor | None) -> WorkOrder:
    order = _lock_planned(order)
    order.state, order.closed_by = WorkOrder.State.CANCELLED, actor
    order.save()
    return order


def _lock_planned(order: WorkOrder) -> WorkOrder:
    lock_devices([order.device_id])
    order = WorkOrder.objects.get(pk=order.pk)
    if order.state != WorkOrder.State.PLANNED:
        raise ConflictError(f"{order.closed_by} has already marked this work as {order.state}.")
    return order
