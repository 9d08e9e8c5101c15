from collections.abc import Iterable

from fleet import bulk
from fleet.models import Device


def lock_devices(device_ids: Iterable[int]) -> dict[int, Device]:
    """Whatever raises or settles a device's alerts holds this lock, so none can miss another.

    The order is the one that ingest uses, so the two cannot deadlock.
    """
    devices = Device.objects.select_for_update(of=["self"], no_key=True).order_by("name")
    wanted = devices.filter(pk__in=bulk.among(set(device_ids))).prefetch_related("machine_type")
    return {device.pk: device for device in wanted}
