"""Finds, renames and merges sites and lines. Whatever refers to one follows it."""

from typing import Any, TypeVar

from django.db import IntegrityError, transaction
from django.db.models import ProtectedError, QuerySet

from fleet.models import Actor, Area, Device, Line, Site
from fleet.models.places import Located, place_key
from fleet.text.wording import listed
from fleet.validation.errors import ConflictError, InputError, quoted

NAMES_SUGGESTED = 10

P = TypeVar("P", Site, Line)
Records = tuple[Site | None, Line | None]


def find(area: Area, actor: Actor) -> Records:
    """The records that an area names. A line needs its site only if its name is not unique."""
    site = _named(Site.objects.visible_to(actor), area.site, "site")[0] if area.site else None
    if not area.line:
        return site, None
    lines = Line.objects.visible_to(actor).select_related("site")
    found = _named(lines.filter(site=site) if site else lines, area.line, "line")
    found = [line for line in found if line.site == site] or found
    if len(found) > 1:
        sites = listed(sorted(str(line.site) for line in found))
        raise InputError(f"{sites} each have a line {quoted(area.line)}. Give the site too.")
    return found[0].site, found[0]


def find_or_add(area: Area) -> Records:
    site = line = None
    if key := place_key(area.site):
        site = Site.objects.get_or_create({"name": area.site}, key=key)[0]
    if key := place_key(area.line):
        line = Line.objects.get_or_create({"name": area.line}, key=key, site=site)[0]
    return site, line


def with_site(area: Area) -> Area:
    """A line that is named without a site is the one of that name, if there is just one."""
    if area.site or not area.line:
        return area
    lines = Line.objects.filter(key=place_key(area.line)).select_related("site")[:2]
    return lines[0].area if len(lines) == 1 else area


@transaction.atomic
def save(place: P, name: str) -> P:
    """Add a site or a line, or rename it. A line whose site was changed takes all on it along."""
    old_name, place.name = place.name, name
    try:
        with transaction.atomic():
            place.save()
    except IntegrityError:
        advice = " If they are the same, merge them." if place.pk else ""
        area, place.name = place.area, old_name
        raise ConflictError(f"{area} exists already.{advice}") from None
    if isinstance(place, Line):
        _update_all_at(place, site=place.site)
    return place


@transaction.atomic
def merge(place: Site | Line, into: Any) -> None:
    """Move all that is at `place`, which then goes. Lines with one name become one."""
    if place == into:
        raise InputError(f"{place.area} cannot be merged into itself.")
    changes: dict[str, Any]
    if isinstance(place, Line):
        changes = {"line": into, "site": into.site}
    else:
        changes, twins = {"site": into}, {line.key: line for line in into.lines.all()}
        for line in place.lines.filter(key__in=twins):
            merge(line, twins[line.key])
        place.lines.update(site=into)
    _update_all_at(place, **changes)
    place.delete()


def remove(place: Site | Line) -> None:
    try:
        place.delete()
    except ProtectedError as error:
        models = {type(row) for row in error.protected_objects}
        kinds = sorted(
            "machines" if m is Device else str(m._meta.verbose_name_plural) for m in models
        )
        raise ConflictError(
            f"{place.area} still has {listed(kinds)}. Move them, or merge it into another."
        ) from None


def _update_all_at(place: Site | Line, **changes: Site | Line | None) -> None:
    for relation in place._meta.related_objects:
        model: Any = relation.related_model
        if issubclass(model, Located):
            model._base_manager.filter(**{relation.field.name: place}).update(**changes)


def _named(places: QuerySet[P], name: str, kind: str) -> list[P]:
    if found := list(places.filter(key=place_key(name))):
        return found
    known = list(dict.fromkeys(places.values_list("name", flat=True)[:NAMES_SUGGESTED]))
    advice = f"Choose one such as {', '.join(known)}" if known else "Add it first"
    raise InputError(f"There is no {kind} {quoted(name)}. {advice}.")
