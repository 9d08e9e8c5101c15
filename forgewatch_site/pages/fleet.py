from typing import Any

from django import forms
from django.db.models import F, OrderBy, Prefetch, Q, QuerySet
from django.http import HttpResponse

from fleet.access.pages import PageRequest, requires
from fleet.models import Actor, Device, MachineType
from fleet.models.roles import Ability
from fleet.views.responses import csv_download, page_of, render_live, wants_csv
from maintenance.models import Alert
from scoring.models import BAND_CHOICES
from scoring.pipeline.status import devices_with_status

COLUMNS = {
    "device": "name",
    "type": "machine_type.key",
    "site": "site",
    "line": "line",
    "service": "service",
    "band": "status",
    "doubt": "doubt",
    "risk": "shown_risk",
    "life_budget": "shown_budget",
    "last_reading": "newest_reading_time",
}

SORTS: dict[str, tuple[str, list[OrderBy]]] = {
    "": ("Worst first", [F("urgency").desc()]),
    "risk": ("Highest risk", [F("shown_risk").desc(nulls_last=True)]),
    "life": ("Least life left", [F("shown_budget").asc(nulls_last=True)]),
    "age": ("Oldest data", [F("newest_reading_time").asc(nulls_first=True)]),
    "name": ("Name", []),
}


class FleetFilter(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        widget=forms.SearchInput({"placeholder": "Name, site or line"}),
    )
    type = forms.ModelChoiceField(
        MachineType.objects.all(), to_field_name="key", required=False, empty_label="All types"
    )
    band = forms.ChoiceField(choices=[("", "All bands"), *BAND_CHOICES[::-1]], required=False)
    sort = forms.ChoiceField(
        choices=[(k, label) for k, (label, _) in SORTS.items()], required=False
    )

    def devices(self, actor: Actor) -> QuerySet[Device]:
        self.is_valid()  # A filter that makes no sense is left out.
        chosen: dict[str, Any] = self.cleaned_data
        devices: QuerySet[Any] = devices_with_status(actor).prefetch_related(
            Prefetch("alerts", Alert.objects.live(), to_attr="live_alerts")
        )
        if text := chosen.get("q"):
            devices = devices.filter(
                Q(name__icontains=text)
                | Q(site__name__icontains=text)
                | Q(line__name__icontains=text)
            )
        if machine_type := chosen.get("type"):
            devices = devices.filter(machine_type=machine_type)
        if band := chosen.get("band"):
            devices = devices.filter(status=band)
        return devices.order_by(*SORTS[chosen.get("sort", "")][1], "name")


@requires(Ability.VIEW)
def fleet_page(request: PageRequest) -> HttpResponse:
    form = FleetFilter(request.GET, label_suffix="")
    if wants_csv(request):
        return csv_download("fleet", COLUMNS, form.devices(request.user.actor))
    page = page_of(request, form.devices(request.user.actor))
    context = {
        "form": form,
        "page": page,
        "is_empty": not (page or Device.objects.visible_to(request.user.actor).exists()),
    }
    return render_live(request, "site/fleet/page.html", "site/fleet/_list.html", context)
