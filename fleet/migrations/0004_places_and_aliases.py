from typing import Any

from django.db import migrations, models

from fleet.migrations._text_to_key import names_to_places, place_named


def place_devices(apps: Any, database: str) -> None:
    """Of names that differ only in case or spacing, the commonest spelling stays."""
    devices, sites, lines = (
        apps.get_model("fleet", model).objects.using(database)
        for model in ("Device", "Site", "Line")
    )

    def commonest_first(*fields: str) -> list[Any]:
        counted = devices.values_list(*fields).annotate(count=models.Count("pk"))
        return list(counted.order_by("-count", *fields))

    for name, _ in commonest_first("old_site"):
        place_named(sites, name)
    for old_site, old_line, _ in commonest_first("old_site", "old_line"):
        site = place_named(sites, old_site)
        line = place_named(lines, old_line, site=site)
        devices.filter(old_site=old_site, old_line=old_line).update(site=site, line=line)


def id_field() -> tuple[str, "models.Field[Any, Any]"]:
    return "id", models.BigAutoField("ID", auto_created=True, primary_key=True, serialize=False)


def place_fields() -> list[tuple[str, "models.Field[Any, Any]"]]:
    return [
        id_field(),
        ("name", models.CharField(max_length=100)),
        ("key", models.TextField(editable=False)),
    ]


class Migration(migrations.Migration):
    dependencies = [("fleet", "0003_actors")]

    operations = [
        migrations.CreateModel(
            "Site",
            place_fields(),
            {
                "ordering": ["key"],
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=["key"], name="one_site_a_name")],
            },
        ),
        migrations.CreateModel(
            "Line",
            [
                *place_fields(),
                (
                    "site",
                    models.ForeignKey("fleet.site", models.PROTECT, "lines", null=True, blank=True),
                ),
            ],
            {
                "ordering": ["key"],
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(fields=["site", "key"], name="one_line_a_name"),
                    models.UniqueConstraint(
                        fields=["key"],
                        condition=models.Q(site=None),
                        name="one_line_a_name_without_site",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            "DeviceAlias",
            [
                id_field(),
                ("name", models.CharField(max_length=100, unique=True)),
                ("device", models.ForeignKey("fleet.device", models.CASCADE, "aliases")),
            ],
            {"verbose_name": "alias", "verbose_name_plural": "aliases"},
        ),
        *names_to_places(["device"], place_devices),
    ]
