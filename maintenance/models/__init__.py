from maintenance.models.actions import Action
from maintenance.models.alerts import Alert, AlertEvent

__all__ = ["Action", "Alert", "AlertEvent"]
