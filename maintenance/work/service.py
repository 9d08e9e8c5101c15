"""Takes devices out of service and back. Only those in service raise alerts."""

from django.db import transaction
from django.utils import timezone

from fleet.db.locks import lock_devices
from fleet.models import Actor, Device
from maintenance.alerts import triage
from maintenance.alerts.lifecycle import record
from maintenance.models import Alert


@transaction.atomic
def set_service(device: Device, service: str, actor: Actor) -> Device:
    device = lock_devices([device.pk])[device.pk]
    if service == device.service:
        return device
    device.service, device.service_changed_at, device.frozen_values = service, timezone.now(), None
    device.save(update_fields=["service", "service_changed_at", "frozen_values"])
    if service != Device.Service.IN_SERVICE:
        close = triage.resolve(actor, f"The machine is {device.get_service_display().lower()}.")
        record(list(map(close, Alert.objects.live().filter(device=device).locked())))
    return device
