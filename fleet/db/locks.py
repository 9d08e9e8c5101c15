from collections.abc import Iterable

from fleet.db import bulk
from fleet.models import Device


def lock_devices(device_ids: Iterable[int]) -> dict[int, Device]:
    """Whatever raises or settles a device's alerts holds this lock, so none can miss another."""
    devices = Device.objects.locked().filter(pk__in=bulk.among(set(device_ids)))
    return {device.pk: device for device in devices.prefetch_related("machine_type")}
