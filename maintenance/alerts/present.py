"""Sets an alert beside its machine's present status, and refuses a step that this has overtaken."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from fleet.db import bulk
from fleet.models import Device
from fleet.validation.errors import ConflictError
from maintenance.alerts.triage import Step
from maintenance.models import Alert, AlertEvent
from scoring.ml.core.findings import Band
from scoring.pipeline.status import with_status

# The steps that quieten an alert, each with the mildest change of status that overtakes it.
QUIETENING = {"acknowledge": None, "shelve": Band.STOP, "resolve": Band.UNKNOWN}


class Seen(NamedTuple):
    """What a page showed of an alert. Its forms send this back, as text."""

    alert_id: int
    band: Band
    status: Band

    def __str__(self) -> str:
        return ":".join(map(str, self))

    @classmethod
    def of(cls, alert: Any) -> "Seen":
        """Takes an alert from `with_present`."""
        return cls(alert.pk, Band(alert.band), Band(alert.device.status))

    @classmethod
    def parse_all(cls, texts: Iterable[str]) -> dict[int, "Seen"]:
        seen = {}
        for text in texts:
            with suppress(ValueError):
                pk, band, status = text.split(":")
                seen[int(pk)] = cls(int(pk), Band(band), Band(status))
        return seen


def with_present(alerts: Iterable[Alert]) -> list[Alert]:
    """Gives each alert a device that has its status."""
    if not (alerts := list(alerts)):
        return []
    found = Device.objects.filter(pk__in=bulk.among({alert.device_id for alert in alerts}))
    devices = {device.pk: device for device in with_status(found)}
    for alert in alerts:
        alert.device = devices[alert.device_id]
    return alerts


def unless_worse(
    name: str, change: Step, seen: Mapping[int, Seen], now: Mapping[int, Seen]
) -> Step:
    """The step of this name, for alerts that are no worse `now` than its taker has `seen` them."""
    if name not in QUIETENING:
        return change

    def guarded(alert: Alert) -> AlertEvent:
        if alert.is_live and alert.kind == Alert.Kind.HEALTH and (then := seen.get(alert.pk)):
            status, mildest = now[alert.pk].status, QUIETENING[name]
            if Band(alert.band).severity > then.band.severity:
                raise ConflictError(f"It got worse after you looked: it is now at {alert.band}.")
            if mildest and then.status.severity < status.severity >= mildest.severity:
                raise ConflictError(f"It got worse after you looked: its machine is now {status}.")
        return change(alert)

    return guarded
