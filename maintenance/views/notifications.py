from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from fleet.access.pages import PageRequest, requires, visible_or_404
from fleet.models.roles import Ability
from fleet.views.responses import form_page, posted, saying
from maintenance.models import Delivery, Receiver
from maintenance.notifications import outbox
from maintenance.notifications.routing import receivers_without_machines
from maintenance.views import columns
from maintenance.views.lists import list_page
from maintenance.views.receiver_form import ReceiverForm


@requires(Ability.ADMINISTER)
def receivers(request: PageRequest) -> HttpResponse:
    deliveries = (
        Delivery.objects.visible_to(request.user.actor).select_related("receiver").order_by("-pk")
    )
    if request.GET.get("state") == Delivery.State.FAILED:
        deliveries = deliveries.filter(state=Delivery.State.FAILED)
    return list_page(
        request,
        "notifications",
        deliveries,
        columns.DELIVERIES,
        receivers=Receiver.objects.visible_to(request.user.actor).select_related("site", "line"),
        without_machines=receivers_without_machines(request.user.actor),
    )


@requires(Ability.ADMINISTER)
def edit_receiver(request: PageRequest, pk: int | None = None) -> HttpResponse:
    receiver = visible_or_404(request, Receiver, pk=pk) if pk else None
    form = ReceiverForm(posted(request), actor=request.user.actor, instance=receiver)

    def save(**_: object) -> HttpResponse:
        messages.success(request, f"{form.save()} saved. Send it a test to be sure.")
        return redirect("receivers")

    return form_page(
        request,
        form,
        save,
        "maintenance/receiver.html",
        title=str(receiver or "Add a receiver"),
        button="Save",
        back=reverse("receivers"),
        receiver=receiver,
        removal=pk and ("Delete it", reverse("delete-receiver", args=[pk])),
    )


@require_POST
@requires(Ability.ADMINISTER)
def delete_receiver(request: PageRequest, pk: int) -> HttpResponse:
    receiver = visible_or_404(request, Receiver, pk=pk)
    with saying(request, f"{receiver} deleted."):
        receiver.delete()
    return redirect("receivers")


@require_POST
@requires(Ability.ADMINISTER)
def send_test(request: PageRequest, pk: int) -> HttpResponse:
    receiver = visible_or_404(request, Receiver, pk=pk)
    if error := outbox.send_test(receiver, request.user.actor).error:
        messages.warning(request, f"The test did not reach {receiver}: {error}")
    else:
        messages.success(request, f"{receiver} took the test.")
    return redirect("receivers")


@require_POST
@requires(Ability.ADMINISTER)
def retry_delivery(request: PageRequest, pk: int) -> HttpResponse:
    with saying(request, "It will be tried again in a moment."):
        outbox.retry(visible_or_404(request, Delivery, pk=pk))
    return redirect("receivers")
