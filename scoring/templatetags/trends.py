from typing import Any

import msgspec
from django import template

from fleet.definitions import Costs, wording
from scoring.ml.trends.results import Backtest, CutOff, LookBack, TrendLifeReport

register = template.Library()
register.filter("duration", wording.duration)


class _Found(msgspec.Struct):
    backtest: Backtest | None = None
    look_back: LookBack | None = None
    trend_life: TrendLifeReport | None = None


@register.simple_tag
def fleet_results(report: dict[str, Any]) -> _Found:
    return msgspec.convert(report["forecaster"], _Found)


@register.filter
def cost_at(cut_off: CutOff, costs: Costs) -> float:
    return cut_off.cost(costs)
