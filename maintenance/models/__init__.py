from maintenance.models.actions import Action, Breakdown
from maintenance.models.alerts import Alert, AlertEvent, FreezeCheck
from maintenance.models.notifications import Delivery, EventType, Notice, Pace, Receiver
from maintenance.models.planning import Handover, PlannedStop, Usage, WeeklyUsage, WorkOrder

__all__ = [
    "Action",
    "Alert",
    "AlertEvent",
    "Breakdown",
    "Delivery",
    "EventType",
    "FreezeCheck",
    "Handover",
    "Notice",
    "Pace",
    "PlannedStop",
    "Receiver",
    "Usage",
    "WeeklyUsage",
    "WorkOrder",
]
