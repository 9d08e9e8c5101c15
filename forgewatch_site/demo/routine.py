"""The simulated plant's routine: a signed handover, a backlog, planned stops and a dead gateway."""

from datetime import timedelta

from django.utils import timezone

from fleet.assets import devices
from fleet.assets.machine_types import find_type
from fleet.ingest.imports.readings import import_history
from fleet.ingest.parsing.options import Options
from fleet.ingest.parsing.table import Table
from fleet.models import Area, Device, LifeEvent, Line, MachineType
from forgewatch_site.demo import mill_simulator
from forgewatch_site.demo.crew import crew
from maintenance.alerts import triage
from maintenance.alerts.blind_spots import track_blind_spots
from maintenance.models import Action, Alert, Handover, PlannedStop, Receiver
from maintenance.planning import handover
from maintenance.work import breakdowns, work_orders
from maintenance.work.service import set_service
from scoring.ml.core.findings import Band
from scoring.pipeline.worker import drain_pending

SILENT_MILL = "Yew"
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
CHORES = [
    (-1, Action.Kind.INSPECTION, "Mechanics", "Check the coolant concentration."),
    (0, Action.Kind.REPAIR, "Electricians", "The door interlock sticks."),
    (2, Action.Kind.REPLACEMENT, "Mechanics", "Spindle bearings, during the stop."),
    (5, Action.Kind.INSPECTION, "", "Measure the backlash of the X axis."),
]


def add_routine() -> None:
    """Call it once the mills' history has been lived through."""
    machine_type = find_type(mill_simulator.TYPE_KEY)
    mills = list(machine_type.devices.all())
    first_line = Line.objects.get(name="Line 1")
    Receiver.objects.create(name="Shift leads", address="leads@example.com")
    Receiver.objects.create(
        name="Line 1 mechanics",
        address="line1@example.com",
        line=first_line,
        escalation_minutes=None,
    )
    _hand_over()
    _plan(mills, first_line)
    _lose_a_gateway(machine_type)
    set_service(
        devices.add(machine_type, "Spruce", Area(line="Line 2")),
        Device.Service.OUT_OF_SERVICE,
        crew(),
    )


def _hand_over() -> None:
    now = timezone.now()
    signed = handover.sign(Area(), crew(), now - 7 * HOUR, "Line 2 is short of grade H stock.")
    Handover.objects.filter(pk=signed.pk).update(signed_at=signed.as_of)
    if mildest := Alert.objects.live().exclude(device__state__band=Band.STOP).last():
        triage.take(
            triage.shelve(crew(), "It finishes this batch first.", now + 3 * HOUR), mildest.pk
        )


def _plan(mills: list[Device], first_line: Line) -> None:
    now, today = timezone.now(), timezone.localdate()
    PlannedStop.objects.create(day=today + 2 * DAY, line=first_line)
    PlannedStop.objects.create(day=today + 6 * DAY)
    for device, (days, kind, assignee, note) in zip(mills, CHORES, strict=False):
        work_orders.plan(
            device, crew(), kind=kind, due=today + days * DAY, assignee=assignee, note=note
        )
    last = mills[-1]
    failures = last.life_events.filter(kind=LifeEvent.Kind.FAILURE, time__gt=now - 3 * HOUR)
    if not failures.exists():
        breakdown = breakdowns.report(last, crew(), now - 2 * HOUR, "coolant pump")
        for repair in breakdown.work_orders.all():
            work_orders.replan(repair, assignee="Mechanics")


def _lose_a_gateway(machine_type: MachineType) -> None:
    heard = timezone.now().replace(microsecond=0) - 3 * HOUR
    machine_type.devices.create(
        name=SILENT_MILL, line=Line.objects.get(name="Line 3"), gateway_seen_at=heard
    )
    moments = mill_simulator.simulate(
        SILENT_MILL, heard, 48, lambda now: 50 < now.mill.tool_wear_min < 90
    )
    readings = [moment.reading(SILENT_MILL, time) for time, moment in moments]
    import_history(machine_type, Table.of(readings), Options())
    drain_pending(on_scored=lambda _: None)
    track_blind_spots()
