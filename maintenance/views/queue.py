from collections.abc import Callable

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from fleet.access.pages import PageRequest, requires
from fleet.access.roles import Ability
from fleet.errors import ConflictError
from fleet.pages import render_live
from maintenance import triage
from maintenance.models import Alert
from scoring.ml.findings import Band
from scoring.status import devices_with_status

ALERTS_PER_PAGE = 50


@requires(Ability.VIEW)
def queue(request: PageRequest) -> HttpResponse:
    page = Paginator(triage.worst_first(Alert.objects.live()), ALERTS_PER_PAGE).get_page(
        request.GET.get("page")
    )
    context = {
        "page": page,
        "counts": Alert.objects.live().aggregate(
            stop=Count("pk", filter=Q(band=Band.STOP)),
            review=Count("pk", filter=Q(band=Band.REVIEW)),
            open=Count("pk", filter=Q(state=Alert.State.OPEN)),
        ),
        "fleet": devices_with_status().aggregate(
            size=Count("pk"), unknown=Count("pk", filter=Q(status=Band.UNKNOWN))
        ),
    }
    return render_live(request, "maintenance/queue.html", "maintenance/_queue.html", context)


@require_POST
@requires(Ability.TRIAGE)
def acknowledge(request: PageRequest, pk: int) -> HttpResponse:
    return _change(request, pk, triage.acknowledge)


@require_POST
@requires(Ability.TRIAGE)
def resolve(request: PageRequest, pk: int) -> HttpResponse:
    return _change(request, pk, triage.resolve)


def _change(request: PageRequest, pk: int, change: Callable[[int, str], Alert]) -> HttpResponse:
    alert = get_object_or_404(Alert, pk=pk)
    try:
        change(pk, str(request.user))
    except ConflictError as conflict:
        messages.warning(request, f"{alert.device}: {conflict}")
    if not request.htmx:
        return redirect("queue")
    alert.refresh_from_db()
    return render(request, "maintenance/_changed_alert.html", {"alert": alert})
