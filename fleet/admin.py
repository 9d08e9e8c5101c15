from functools import partialmethod
from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from fleet.access.rest import actor_of
from fleet.assets import devices, failures
from fleet.assets.machine_types import load_type
from fleet.db.locks import lock_devices
from fleet.ingest.parsing.cells import read_name
from fleet.jobs import runner
from fleet.models import Device, DeviceAlias, FailureRecord, MachineType
from fleet.models.visibility import if_visible
from fleet.validation.errors import InputError
from fleet.views.place_form import LocatedForm
from fleet.views.type_form import MachineTypeForm


class VisibleAdmin(admin.ModelAdmin[Any]):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return if_visible(super().get_queryset(request), actor_of(request))


class RecordAdmin(VisibleAdmin):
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
        requested = [runner.request("training", each, actor_of(request)) for each in types]
        return redirect(requested[0])

    def save_model(
        self, request: HttpRequest, obj: MachineType, form: MachineTypeForm, change: bool
    ) -> None:
        obj.pk = load_type(obj.source)[0].pk


class DeviceForm(LocatedForm):
    empty_label = "None"

    def clean_name(self) -> str:
        try:
            name = read_name(self.cleaned_data["name"]) or ""
            devices.check_name_is_free(name, self.instance)
        except (ValueError, InputError) as error:
            raise forms.ValidationError(str(error)) from None
        return name


class AliasInline(admin.TabularInline[DeviceAlias, Device]):
    """A rename adds an alias. Removing one frees its name for another machine."""

    model = DeviceAlias
    readonly_fields = ["name"]

    def has_add_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Device)
class DeviceAdmin(VisibleAdmin):
    form = DeviceForm
    fields = ["name", "machine_type", "site", "line"]
    inlines = [AliasInline]
    list_select_related = ["machine_type", "site", "line"]
    list_display = ["name", "machine_type", "site", "line", "service", "newest_reading_time"]
    list_filter = [
        "machine_type",
        ("site", admin.RelatedOnlyFieldListFilter),
        ("line", admin.RelatedOnlyFieldListFilter),
        "service",
    ]
    search_fields = ["name"]

    def get_readonly_fields(self, request: HttpRequest, obj: Device | None = None) -> list[str]:
        return ["machine_type"] if obj and obj.newest_reading_time else []

    def save_model(
        self, request: HttpRequest, obj: Device, form: forms.ModelForm[Device], change: bool
    ) -> None:
        if not change:
            obj.save()
            return
        stored = Device.objects.get(pk=obj.pk)
        devices.rename(stored, obj.name)
        devices.move(stored, obj.area)
        if "machine_type" in form.changed_data:  # Not every field: ingest writes to the others.
            obj.save(update_fields=["machine_type"])

    def get_form(self, request: HttpRequest, *args: Any, **options: Any) -> Any:
        form: Any = super().get_form(request, *args, **options)
        form.__init__ = partialmethod(form.__init__, actor=actor_of(request))  # A class of its own.
        return form

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Count what would go; Django would load and list every reading."""
        lines = [
            f"{device}, with its {device.readings.count():,} readings, alerts and interventions"
            for device in objs
        ]
        return lines, {"devices": len(lines)}, set(), []


@admin.register(FailureRecord)
class FailureRecordAdmin(RecordAdmin):
    list_display = ["time", "device", "source", "mode"]
    list_filter = ["source"]
    search_fields = ["device__name"]
    actions = ["remove_flags"]

    @admin.action(description="Remove the selected flags from their readings")
    @transaction.atomic
    def remove_flags(self, request: HttpRequest, records: QuerySet[FailureRecord]) -> None:
        flags = records.filter(source=FailureRecord.Source.FLAG)
        keys = list(flags.values_list("device", "time"))
        lock_devices(pk for pk, _ in keys)
        flags.delete()
        failures.recount(keys)
        self.message_user(request, f"Flags removed: {len(keys):,}.")
