from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from fleet.access.pages import PageRequest, requires
from fleet.access.roles import Ability
from fleet.models import Device
from maintenance.actions import log_action
from maintenance.models import Action, Alert
from maintenance.models.actions import MAX_NOTE_LENGTH, validate_has_happened

ACTIONS_PER_PAGE = 50


class ActionForm(forms.Form):
    kind = forms.ChoiceField(
        label="What was done",
        choices=Action.Kind.choices,
        widget=forms.RadioSelect,
        help_text="All but an inspection resolve the alert. "
        "A tool change or a replacement also starts a new life.",
    )
    time = forms.DateTimeField(
        label="When",
        required=False,
        validators=[validate_has_happened],
        widget=forms.DateTimeInput({"type": "datetime-local"}),
        help_text="Leave empty for just now.",
    )
    note = forms.CharField(
        required=False, max_length=MAX_NOTE_LENGTH, widget=forms.Textarea({"rows": 3})
    )


@requires(Ability.VIEW)
def action_list(request: PageRequest) -> HttpResponse:
    actions = Action.objects.select_related("device").order_by("-time", "-pk")
    page = Paginator(actions, ACTIONS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "maintenance/actions.html", {"page": page})


@requires(Ability.LOG_WORK)
def new_action(request: PageRequest, pk: int) -> HttpResponse:
    device = get_object_or_404(Device, pk=pk)
    alerts = Alert.objects.live().filter(device=device, kind=Alert.Kind.HEALTH)
    form = ActionForm(request.POST if request.method == "POST" else None, label_suffix="")
    if not form.is_valid():
        context = {"device": device, "form": form, "alert": alerts.first()}
        return render(request, "maintenance/new_action.html", context)

    action = log_action(device, actor=str(request.user), **form.cleaned_data)
    if action.resolved_alerts.exists():
        messages.success(request, f"{action} logged. The alert is resolved.")
    elif action.is_fix and alerts.exists():
        messages.warning(request, f"{action} logged. The alert stays: a bad reading came after it.")
    else:
        messages.success(request, f"{action} logged.")
    return redirect(device)
