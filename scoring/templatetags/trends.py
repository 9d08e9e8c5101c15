from datetime import timedelta

from django import template

from fleet.definitions import Costs
from fleet.text import wording
from scoring.ml.risk.report import CutOff

register = template.Library()
register.filter("duration", wording.duration)


@register.filter
def cost_at(cut_off: CutOff, costs: Costs) -> float:
    return cut_off.cost(costs)


@register.filter
def hours(count: float | None) -> str:
    if count is None:
        return "–"
    return wording.duration(timedelta(hours=count)) if count else "At the failure"
