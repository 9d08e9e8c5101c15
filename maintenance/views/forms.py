"""The forms of the maintenance pages. The rules that they lead to live elsewhere."""

from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any, Self

from django import forms
from django.db.models import Model, Q
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from fleet.models import Actor, Device, LifeEvent, User
from fleet.models.roles import ABILITIES, Ability
from fleet.models.visibility import site_ids
from fleet.validation.limits import MAX_NAME_LENGTH
from fleet.views.place_form import LocatedForm
from fleet.views.seen_form import SeenForm
from maintenance.models import Action, PlannedStop, WorkOrder
from maintenance.models.actions import MAX_NOTE_LENGTH, validate_has_happened

MAX_SUGGESTIONS = 2_000


class Suggesting(forms.TextInput):
    """A text box that offers values without insisting on them."""

    def __init__(self, suggest: Callable[[], Iterable[str]]) -> None:
        super().__init__({"autocomplete": "off"})
        self.suggest = suggest

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        box = super().render(name, value, {**(attrs or {}), "list": f"{name}-list"}, renderer)
        options = format_html_join("", '<option value="{}">', ([s] for s in self.suggest()))
        return format_html('{}<datalist id="{}-list">{}</datalist>', box, name, options)


def usernames(actor: Actor) -> list[str]:
    """Of the people who can take an alert at one of the actor's sites."""
    roles = [role for role, abilities in ABILITIES.items() if Ability.TRIAGE in abilities]
    people = User.objects.filter(is_active=True, role__in=roles).order_by("username")
    if sites := site_ids(actor):
        people = people.filter(Q(actor__site_limits=None) | Q(actor__site_limits__site__in=sites))
    return list(people.values_list("username", flat=True).distinct())


def _suggestions(model: Any, field: str, actor: Actor) -> Suggesting:
    def values() -> Iterable[str]:
        rows = model.objects.visible_to(actor).exclude(**{field: ""}).order_by(field)
        return rows.values_list(field, flat=True).distinct()[:MAX_SUGGESTIONS]

    return Suggesting(values)


class ActorForm(SeenForm):
    """Offers, and takes, only what its actor may see."""

    SUGGESTED = {
        "device": (Device, "name"),
        "failure_mode": (LifeEvent, "mode"),
        "mode": (LifeEvent, "mode"),
    }

    def __init__(self, *args: Any, actor: Actor, **options: Any) -> None:
        super().__init__(*args, **options)
        for name in self.SUGGESTED.keys() & self.fields.keys():
            field = self.fields[name]
            attributes, field.widget = (
                field.widget.attrs,
                _suggestions(*self.SUGGESTED[name], actor),
            )
            field.widget.attrs |= attributes
            if isinstance(field, forms.ModelChoiceField):
                field.queryset = Device.objects.visible_to(actor)


def _clock() -> forms.DateTimeInput:
    return forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")


def _calendar() -> forms.DateInput:
    return forms.DateInput({"type": "date"}, "%Y-%m-%d")


def _note(label: str = "Note", *, required: bool = False) -> forms.CharField:
    widget = forms.Textarea({"rows": 2})
    return forms.CharField(
        label=label, required=required, max_length=MAX_NOTE_LENGTH, widget=widget
    )


def _like(model: type[Model], name: str, **options: Any) -> Any:
    """With the model's limits, which REST applies too."""
    field: Any = model._meta.get_field(name)
    form_field = field.formfield(**options)
    form_field.validators = field.validators
    return form_field


def _device() -> "forms.ModelChoiceField[Device]":
    return forms.ModelChoiceField(
        None,
        label="Machine",
        to_field_name="name",
        error_messages={"invalid_choice": "No machine has this name. Pick one from the list."},
    )


class PastTime(forms.DateTimeField):
    default_validators = [validate_has_happened]

    def __init__(self) -> None:
        hint = "Leave empty for just now."
        super().__init__(label="When", required=False, widget=_clock(), help_text=hint)


class TimedForm(ActorForm, forms.Form):
    """For something that happened: just now by default, or at a time that is being corrected."""

    def correcting(self, record: Model, paths: Mapping[str, str], device: Device) -> Self:
        """`paths` has each field's attribute of `record`."""
        self.fields = {name: field for name, field in self.fields.items() if name in paths}
        self.fields["time"].required, self.fields["time"].help_text = True, ""
        self.initial |= {name: attrgetter(path)(record) for name, path in paths.items()}  # type: ignore[operator]
        self.watch(record, paths, lock=device)
        return self

    def clean_time(self) -> Any:
        """The browser shows whole minutes, which must not move a time that nobody touched."""
        time, before = self.cleaned_data["time"], self.initial.get("time")
        is_untouched = before and time == before.replace(second=0, microsecond=0)
        return before if is_untouched else time


class CommentForm(forms.Form):
    note = _note("Comment", required=True)


class AssignForm(forms.Form):
    owner = forms.ChoiceField(required=False)

    def __init__(self, *args: Any, actor: Actor, **options: Any) -> None:
        super().__init__(*args, **options)
        choices = [("", "Nobody"), *((name, name) for name in usernames(actor))]
        self.fields["owner"] = forms.ChoiceField(required=False, choices=choices)


class ShelveForm(forms.Form):
    reason = _note("Reason", required=True)
    until = forms.DateTimeField(widget=_clock(), help_text="It comes back sooner if it gets worse.")


class ActionForm(TimedForm):
    kind = forms.ChoiceField(
        label="What was done", choices=Action.Kind.choices, widget=forms.RadioSelect
    )
    finding = forms.ChoiceField(
        label="What was found",
        required=False,
        choices=[*Action.Finding.choices, ("", "Not examined")],
        widget=forms.RadioSelect,
    )
    time = PastTime()
    downtime_hours = _like(Action, "downtime_hours", label="Downtime, hours")
    cost = _like(Action, "cost", label="Cost")
    failure_mode = forms.CharField(required=False, max_length=MAX_NAME_LENGTH)
    note = _note()


class BreakdownForm(TimedForm):
    device = _device()
    time = PastTime()
    mode = forms.CharField(
        label="What failed",
        required=False,
        max_length=MAX_NAME_LENGTH,
    )
    downtime_hours = _like(Action, "downtime_hours", label="Downtime, hours")
    cost = _like(Action, "cost", label="Cost")
    note = _note()


class PlanForm(ActorForm, forms.Form):
    kind = _like(WorkOrder, "kind", label="What to do")
    due = _like(WorkOrder, "due", widget=_calendar())
    assignee = forms.CharField(required=False, max_length=MAX_NAME_LENGTH)
    note = _note()
    external_id = _like(WorkOrder, "external_id")
    link = _like(WorkOrder, "link")

    def __init__(self, *args: Any, actor: Actor, **options: Any) -> None:
        super().__init__(*args, actor=actor, **options)
        earlier = _suggestions(WorkOrder, "assigned_to__name", actor).suggest
        self.fields["assignee"].widget = Suggesting(
            lambda: sorted({*usernames(actor), *filter(None, earlier())})
        )


class NewPlanForm(PlanForm):
    device = _device()
    field_order = ["device"]


class PlannedStopForm(LocatedForm):
    class Meta:
        model = PlannedStop
        fields = ["day", "site", "line"]
        widgets = {
            "day": _calendar(),
        }


class HandoverForm(forms.Form):
    as_of = forms.DateTimeField(widget=forms.HiddenInput, validators=[validate_has_happened])
    note = _note("Note for the record")


class ServiceForm(SeenForm, forms.Form):
    service = forms.ChoiceField(
        choices=Device.Service.choices,
        widget=forms.RadioSelect,
        help_text="Leaving service closes its alerts, and it raises none until it is back.",
    )
