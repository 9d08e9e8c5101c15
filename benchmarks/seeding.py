"""Fills a database with a large simulated plant, by having the database copy one scored mill."""

from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Model
from django.utils import timezone

from benchmarks import mills
from fleet.assets import failures, places
from fleet.assets.machine_types import find_type
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.table import Table
from fleet.ingest.storage.gateway import receive
from fleet.models import Area, Device, FailureRecord, LifeEvent, Reading
from maintenance.alerts import lifecycle
from maintenance.models import Action, Alert, Breakdown, PlannedStop, WorkOrder
from scoring.models import Assessment, DeviceState, ModelVersion
from scoring.pipeline.worker import drain_pending

ROWS_PER_PAGE = 50
DEVICES_PER_LINE = 50
TROUBLED_SHARE = 0.05


def seed_plant(devices: int, each: int) -> dict[str, int]:
    """Gives the ids of a device, its alert and the model. Every list has at least a full page."""
    Device.objects.all().delete()
    readings = mills.readings(1, each)
    receive(find_type("cnc-mill"), Table.of(readings), Options())
    drain_pending(on_scored=lambda _: None)
    LifeEvent.objects.all().delete()
    FailureRecord.objects.all().delete()
    first = Device.objects.get()
    site, line = places.find_or_add(Area("North", "0"))
    Device.objects.update(site=site, line=line)
    count = devices // DEVICES_PER_LINE + 1
    lines = [places.find_or_add(Area("North", str(number)))[1] for number in range(count)]
    Device.objects.bulk_create(
        Device(
            name=f"mill-{number}",
            machine_type=first.machine_type,
            site=site,
            line=lines[number // DEVICES_PER_LINE],
            oldest_reading_time=first.oldest_reading_time,
            newest_reading_time=first.newest_reading_time,
            gateway_seen_at=first.gateway_seen_at,
        )
        for number in range(1, devices)
    )
    for model in Reading, Assessment, DeviceState:
        _copy_to_all(model, first)
    fleet = list(Device.objects.order_by("pk"))
    alerts = _add_troubles(fleet, live=max(ROWS_PER_PAGE, int(TROUBLED_SHARE * devices)))
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # As its autovacuum would have done in time.
            cursor.execute("VACUUM ANALYZE")
    return {"device": first.pk, "alert": alerts[0].pk, "model": ModelVersion.objects.get().pk}


def _copy_to_all(model: type[Model], source: Device) -> None:
    table = model._meta.db_table
    columns = [f'"{f.column}"' for f in model._meta.concrete_fields if f.column != "device_id"]
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} (device_id, {', '.join(columns)}) "
            f"SELECT device.id, {', '.join(f'source.{column}' for column in columns)} "
            f"FROM fleet_device AS device CROSS JOIN {table} AS source "
            "WHERE source.device_id = %s AND device.id <> %s",
            [source.pk, source.pk],
        )


def _add_troubles(fleet: list[Device], live: int) -> list[Alert]:
    """Each device has a past alert and its repair. Some have an alert and planned work now."""
    now = timezone.now()
    times = [now - timedelta(days=7, seconds=30 * number) for number in range(len(fleet))]
    troubled = fleet[:live]
    past = [
        _alert(device, time, state=Alert.State.RESOLVED, resolved_at=time)
        for device, time in zip(fleet, times, strict=True)
    ]
    present = [_alert(device, now) for device in troubled]
    lifecycle.begin(past + present)
    Action.objects.bulk_create(
        Action(device=alert.device, alert=alert, kind=Action.Kind.REPAIR, time=alert.last_seen)
        for alert in past
    )
    records = FailureRecord.objects.bulk_create(
        FailureRecord(device=alert.device, time=alert.last_seen, source=FailureRecord.Source.REPORT)
        for alert in past[:live]
    )
    Breakdown.objects.bulk_create(Breakdown(record=record) for record in records)
    failures.recount([(record.device_id, record.time) for record in records])
    WorkOrder.objects.bulk_create(
        WorkOrder(device=device, kind=Action.Kind.REPAIR, due=now.date()) for device in troubled
    )
    PlannedStop.objects.create(day=now.date() + timedelta(days=3))
    return present


def _alert(device: Device, time: datetime, **state: object) -> Alert:
    return Alert(
        device=device,
        kind=Alert.Kind.HEALTH,
        band="stop",
        first_seen=time,
        last_seen=time,
        evidence_time=time,
        raised_at=time,
        evidence={"reason": "The risk of failure is 90%.", "risk": 0.9, "reading": {}},
        expected_loss=device.pk,
        **state,
    )
