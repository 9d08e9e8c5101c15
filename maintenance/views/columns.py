"""The columns of each list's CSV: a heading, and the attribute behind it."""

from maintenance.reliability.figures import Tally
from maintenance.work.actions import DETAILS
from maintenance.work.work_orders import PLAN


def _plain(*names: str) -> dict[str, str]:
    return {name: name for name in names}


DEVICE = {"device": "device.name", "site": "device.site", "line": "device.line"}
ALERTS = {
    "id": "pk",
    **DEVICE,
    **_plain("kind", "band", "state", "owner", "expected_loss", "first_seen", "last_seen"),
    **_plain("cleared_at", "acknowledged_by", "acknowledged_at", "shelved_until", "resolved_at"),
    "reason": "evidence.reason",
}
HANDOVER = {"section": "section", **{name: f"alert.{path}" for name, path in ALERTS.items()}}
SIGNATURES = _plain("signed_at", "signed_by", "site", "line", "note", "as_of")
ACTIONS = {
    "id": "pk",
    **DEVICE,
    **_plain(*DETAILS, "alert_id", "logged_by", "corrected_by", "external_id"),
}
WORK = {
    "id": "pk",
    **DEVICE,
    **_plain(*PLAN, "state", "alert_id", "planned_by", "external_id", "link"),
}
BREAKDOWNS = {
    "device": "record.device.name",
    "time": "record.time",
    "failure_mode": "record.mode",
    **_plain("reported_by", "reported_at", "note", "downtime_hours", "cost", "external_id"),
}
OUTLOOK = {
    **DEVICE,
    **_plain("stop", "budget", "needed", "unit", "runs_out", "chance"),
    **_plain("cost_of_waiting", "cost_of_work"),
    "is_planned": "device.is_planned",
}
RELIABILITY = {"device": "name", **{name: f"figures.{name}" for name in Tally().figures}}
DELIVERIES = {
    "receiver": "receiver.name",
    **_plain("created_at", "subject", "state", "attempts", "error"),
}
