"""Drop-downs for the filters in a page's URL. Each appears once there is something to choose."""

from collections.abc import Iterable
from typing import Any

from django import template

from fleet.models import Device
from maintenance.views.filters import NOBODY
from maintenance.views.forms import usernames
from maintenance.work import work_orders

register = template.Library()

Context = dict[str, Any]


@register.inclusion_tag("maintenance/_pickers.html", takes_context=True)
def area_pickers(context: Context) -> Context:
    places = list(Device.objects.order_by().values_list("site", "line").distinct())
    sites, lines = {site for site, _ in places}, {line for _, line in places}
    return _pickers(context, site=sorted(sites), line=sorted(lines))


@register.inclusion_tag("maintenance/_pickers.html", takes_context=True)
def owner_picker(context: Context) -> Context:
    return _pickers(context, owner=[NOBODY, *usernames()])


@register.inclusion_tag("maintenance/_pickers.html", takes_context=True)
def assignee_picker(context: Context) -> Context:
    names = work_orders.backlog().order_by("assignee").values_list("assignee", flat=True).distinct()
    return _pickers(context, assignee=[NOBODY, *names])


def _pickers(context: Context, **options: Iterable[str]) -> Context:
    pickers = []
    for name, values in options.items():
        chosen = context["request"].GET.get(name, "")
        if offered := list(dict.fromkeys(filter(None, [*values, chosen]))):
            pickers.append((name, offered, chosen))
    return {"pickers": pickers}
