from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from fleet.access.pages import PageRequest, requires, visible_or_404
from fleet.models import Device
from fleet.models.roles import Ability
from fleet.views.responses import form_page, posted, saying
from maintenance.models import Action, Alert, WorkOrder
from maintenance.views import columns
from maintenance.views.filters import ActionFilter
from maintenance.views.forms import ActionForm, ServiceForm
from maintenance.views.lists import list_page
from maintenance.work import actions, work_orders
from maintenance.work.service import set_service

FORM = "maintenance/action_form.html"


@requires(Ability.VIEW)
def action_list(request: PageRequest) -> HttpResponse:
    done = (
        Action.objects.visible_to(request.user.actor)
        .select_related("device__site", "device__line", "logged_by", "corrected_by", "work_order")
        .order_by("-time", "-pk")
    )
    return list_page(request, "actions", ActionFilter(request.GET, done).qs, columns.ACTIONS)


@requires(Ability.LOG_WORK)
def new_action(request: PageRequest, pk: int) -> HttpResponse:
    device = visible_or_404(request, Device, pk=pk)

    def save(**details: Any) -> HttpResponse:
        _say_what_followed(request, actions.log_action(device, actor=request.user.actor, **details))
        return redirect(device)

    return form_page(
        request,
        ActionForm(posted(request), actor=request.user.actor),
        save,
        FORM,
        title=f"Log an intervention on {device}",
        button="Log it",
        back=device.get_absolute_url(),
        alert=_health_alert(device),
        device=device,
        orders=work_orders.backlog(request.user.actor).filter(device=device),
    )


@requires(Ability.LOG_WORK)
def close_order(request: PageRequest, pk: int) -> HttpResponse:
    order = visible_or_404(request, WorkOrder, pk=pk)

    def save(**details: Any) -> HttpResponse:
        _say_what_followed(request, work_orders.close(order, request.user.actor, **details))
        return redirect("backlog")

    initial = {"kind": order.kind, "note": order.note}
    if order.breakdown:
        initial["failure_mode"] = order.breakdown.record.mode
    return form_page(
        request,
        ActionForm(posted(request), actor=request.user.actor, initial=initial),
        save,
        FORM,
        title=f"Finish the work on {order.device}",
        button="Log it",
        back=reverse("backlog"),
        alert=_health_alert(order.device),
        order=order,
    )


@requires(Ability.LOG_WORK)
def correct_action(request: PageRequest, pk: int) -> HttpResponse:
    action = visible_or_404(request, Action, pk=pk)

    def save(**details: Any) -> HttpResponse:
        messages.success(
            request, f"{actions.correct_action(action, request.user.actor, **details)} corrected."
        )
        return redirect(action.device)

    form = ActionForm(posted(request), actor=request.user.actor)
    form.correcting(action, {name: name for name in actions.DETAILS}, action.device)
    return form_page(
        request,
        form,
        save,
        FORM,
        title=f"Correct the work on {action.device}",
        button="Save",
        back=action.device.get_absolute_url(),
        removal=("It never happened", reverse("withdraw-action", args=[pk])),
    )


@require_POST
@requires(Ability.LOG_WORK)
def withdraw_action(request: PageRequest, pk: int) -> HttpResponse:
    action = visible_or_404(request, Action, pk=pk)
    with saying(request, f"{action} withdrawn."):
        actions.withdraw_action(action, request.user.actor)
    return redirect(action.device)


@requires(Ability.LOG_WORK)
def change_service(request: PageRequest, pk: int) -> HttpResponse:
    device = visible_or_404(request, Device, pk=pk)
    form = ServiceForm(posted(request), initial={"service": device.service})
    form.watch(device, {"service": "service"})
    return form_page(
        request,
        form,
        lambda service: redirect(set_service(device, service, request.user.actor)),
        title=f"Is {device} in service?",
        button="Save",
        back=device.get_absolute_url(),
    )


def _health_alert(device: Device) -> Alert | None:
    return Alert.objects.live().filter(device=device, kind=Alert.Kind.HEALTH).first()


def _say_what_followed(request: PageRequest, action: Action) -> None:
    if action.resolved_alerts.exists():
        messages.success(request, f"{action} logged. The alert is resolved.")
    elif _health_alert(action.device):
        why = "a bad reading came after it" if action.is_fix else "an inspection mends nothing"
        messages.warning(request, f"{action} logged. The alert stays: {why}.")
    else:
        messages.success(request, f"{action} logged.")
