from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from fleet.access.people import keep_an_administrator
from fleet.assets.machine_types import load_type
from fleet.ingest.parsing.cells import read_name
from fleet.jobs import runner
from fleet.models import Device, LifeEvent, MachineType, Token, User
from fleet.views.type_form import MachineTypeForm

admin.site.unregister(Group)  # Roles stand in for groups.


class RecordAdmin(admin.ModelAdmin[Any]):
    """For what the product records itself, and people only look at."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(MachineType)
class MachineTypeAdmin(admin.ModelAdmin[MachineType]):
    form = MachineTypeForm
    list_display = ["key", "__str__"]
    actions = ["train"]

    @admin.action(description="Train a model")
    def train(self, request: HttpRequest, types: QuerySet[MachineType]) -> HttpResponse:
        requested = [runner.request("training", each, str(request.user)) for each in types]
        return redirect(requested[0])

    def save_model(
        self, request: HttpRequest, obj: MachineType, form: MachineTypeForm, change: bool
    ) -> None:
        obj.pk = load_type(obj.source)[0].pk


class DeviceForm(forms.ModelForm[Device]):
    def clean_name(self) -> str | None:
        try:
            return read_name(self.cleaned_data["name"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


@admin.register(Device)
class DeviceAdmin(admin.ModelAdmin[Device]):
    form = DeviceForm
    list_display = ["name", "machine_type", "site", "line", "service", "newest_reading_time"]
    list_filter = ["machine_type", "site", "line", "service"]
    search_fields = ["name"]

    def get_readonly_fields(self, request: HttpRequest, obj: Device | None = None) -> list[str]:
        return ["machine_type"] if obj and obj.newest_reading_time else []

    def save_model(
        self, request: HttpRequest, obj: Device, form: forms.ModelForm[Device], change: bool
    ) -> None:
        # Saving every field would undo what ingest has written since the device was loaded.
        obj.save(update_fields=form.changed_data if change else None)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Count what would go; Django would load and list every reading."""
        lines = [
            f"{device}, with its {device.readings.count():,} readings, alerts and interventions"
            for device in objs
        ]
        return lines, {"devices": len(lines)}, set(), []


@admin.register(LifeEvent)
class LifeEventAdmin(admin.ModelAdmin[LifeEvent]):
    list_display = ["time", "device", "kind", "mode"]
    list_filter = ["kind"]
    search_fields = ["device__name"]
    autocomplete_fields = ["device"]


class PersonForm(UserChangeForm[User]):
    def clean(self) -> None:
        given = self.cleaned_data
        keep_an_administrator(self.instance, given.get("role", ""), given.get("is_active", False))
        super().clean()


@admin.register(User)
class PersonAdmin(UserAdmin[Any]):
    form = PersonForm
    fieldsets = [(None, {"fields": ["username", "password", "role", "is_active"]})]
    add_fieldsets = [(None, {"fields": ["username", "role", "password1", "password2"]})]
    list_display = ["username", "role", "is_active", "last_login"]
    list_filter = ["role", "is_active"]
    search_fields = ["username"]
    filter_horizontal = []

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False  # History names people, so a name must not pass to somebody else.


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin[Token]):
    fields = ["name", "role", "expires_at"]
    list_display = ["name", "role", "created_at", "expires_at"]

    def save_model(
        self, request: HttpRequest, obj: Token, form: forms.ModelForm[Token], change: bool
    ) -> None:
        if not change:
            messages.warning(request, f"Copy the token now; it is shown once: {obj.new_secret()}")
        obj.save()
