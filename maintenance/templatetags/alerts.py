from django import template

from maintenance.alerts.present import Seen
from maintenance.models import Alert

register = template.Library()


@register.filter
def seen(alert: Alert) -> str:
    return str(Seen.of(alert))
