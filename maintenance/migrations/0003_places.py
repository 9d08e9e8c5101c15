from typing import Any

from django.db import migrations

from fleet.migrations._text_to_key import as_typed, names_to_places, place_named

MODELS = ["receiver", "plannedstop", "handover"]


def place_rows(apps: Any, database: str) -> None:
    """A row for a line name that several sites have was for each of them, so each gets a copy."""
    sites, lines = (
        apps.get_model("fleet", name).objects.using(database) for name in ("Site", "Line")
    )
    with_machines = list(lines.select_related("site").order_by("site__key"))
    for model in MODELS:
        rows = apps.get_model("maintenance", model).objects.using(database)
        for row in list(rows.order_by("pk")):
            site, key = place_named(sites, row.old_site), as_typed(row.old_line).casefold()
            alike = [line for line in with_machines if line.key == key]
            if site or not alike or any(line.site is None for line in alike):
                line = place_named(lines, row.old_line, site=site)
                rows.filter(pk=row.pk).update(site=site, line=line)
                continue
            rows.filter(pk=row.pk).update(site=alike[0].site, line=alike[0])
            for line in alike[1:]:
                copy = rows.filter(pk=row.pk).values().get() | {
                    "site_id": line.site_id,
                    "line_id": line.pk,
                }
                del copy["id"]
                name = (
                    {"name": _free_name(rows, row.name, line.site.name)} if "name" in copy else {}
                )
                # Afterwards too, since creating it sets the time of signing anew.
                rows.filter(pk=rows.create(**copy | name).pk).update(**copy | name)


def _free_name(receivers: Any, name: str, site: str) -> str:
    wanted, number = f"{name[:55]} ({site[:35]})", 1
    while receivers.filter(name=wanted).exists():
        number += 1
        wanted = f"{name[:55]} ({site[:35]} {number})"
    return wanted


class Migration(migrations.Migration):
    dependencies = [("maintenance", "0002_actors"), ("fleet", "0004_places_and_aliases")]

    operations = names_to_places(MODELS, place_rows)
