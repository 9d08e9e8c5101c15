"""Drop-downs for the filters in a page's URL. Each appears once there is something to choose."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.utils.http import urlencode

from fleet.models import Area, Line, Site
from fleet.views.filters import NOBODY
from fleet.views.place_form import place_names
from maintenance.views.forms import usernames
from maintenance.work import work_orders

register = template.Library()

Context = dict[str, Any]


@register.inclusion_tag("maintenance/_pickers.html", takes_context=True)
def area_pickers(context: Context) -> Context:
    actor = context["user"].actor
    return _pickers(context, site=place_names(Site, actor), line=place_names(Line, actor))


@register.inclusion_tag("maintenance/_pickers.html", takes_context=True)
def owner_picker(context: Context) -> Context:
    return _pickers(context, owner=[NOBODY, *usernames(context["user"].actor)])


@register.inclusion_tag("maintenance/_pickers.html", takes_context=True)
def assignee_picker(context: Context) -> Context:
    names = (
        work_orders.backlog(context["user"].actor)
        .order_by("assigned_to__name")
        .values_list("assigned_to__name", flat=True)
        .distinct()
    )
    return _pickers(context, assignee=[NOBODY, *names])


@register.simple_tag(takes_context=True)
def area_query(context: Context, *kept: str, **more: str) -> str:
    """For a link to another page with the same site, line and `kept` filters."""
    given = context["request"].GET
    query = {name: given[name] for name in (*Area._fields, *kept) if given.get(name)} | more
    return f"?{urlencode(query)}" if query else ""


def _pickers(context: Context, **options: Iterable[str]) -> Context:
    pickers = []
    for name, values in options.items():
        chosen = context["request"].GET.get(name, "")
        if offered := list(dict.fromkeys(filter(None, [*values, chosen]))):
            pickers.append((name, offered, chosen))
    return {"pickers": pickers}
