from collections.abc import Iterable
from typing import Any

import msgspec
from django import template

from fleet.text import wording
from scoring.charts.spec import Chart

register = template.Library()


@register.inclusion_tag("scoring/charts/_assets.html")
def chart_assets() -> dict[str, Any]:
    return {}


@register.inclusion_tag("scoring/charts/_line.html")
def chart(spec: Chart) -> dict[str, Any]:
    # Through JSON, where a value that is not finite becomes null.
    return {"chart": msgspec.json.decode(msgspec.json.encode(spec))}


@register.inclusion_tag("scoring/charts/_bars.html")
def bars(title: str, pairs: Iterable[tuple[str, float]]) -> dict[str, Any]:
    rows = list(pairs)
    largest = max((value for _, value in rows), default=0) or 1
    return {"title": title, "rows": [(k, wording.number(v), f"{v / largest:.3f}") for k, v in rows]}


@register.filter
def figure(value: object, spec: str = ",.0f") -> str:
    """A number in a Python format, or a dash for none."""
    return format(value, spec).replace("-", "−") if isinstance(value, int | float) else "–"


@register.filter
def threshold(risk: object) -> str:
    """Where stop begins. Above 1, no risk makes an intervention pay."""
    return "Never" if isinstance(risk, float) and risk > 1 else figure(risk, ".1%")
