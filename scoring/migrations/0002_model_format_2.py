import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.db import migrations, models

from scoring.ml import upgrades


def _convert_content(row: Any, step: Callable[[Any], Any]) -> None:
    # What is damaged stays as it is, and is found and replaced as any other damage.
    with suppress(zlib.error, ValueError, KeyError, TypeError, AttributeError):
        stored = json.loads(zlib.decompress(row.content))
        if stored.get("format", 1) == 1:
            row.content = zlib.compress(json.dumps(step(stored)).encode())


def convert(apps: Any, editor: Any) -> None:
    database = editor.connection.alias
    for version in apps.get_model("scoring.ModelVersion").objects.using(database).iterator(10):
        _convert_content(version, upgrades.model_from_format_1)
        version.report_json = upgrades.report_from_format_1(version.report_json)
        version.save()
    for baseline in apps.get_model("scoring.DeviceBaseline").objects.using(database).iterator(100):
        _convert_content(baseline, upgrades.baseline_from_format_1)
        baseline.save(update_fields=["content"])


class Migration(migrations.Migration):
    dependencies = [("scoring", "0001_initial")]

    operations = [
        migrations.RenameModel("Outline", "Rollup"),
        migrations.RenameIndex("rollup", "rollups_by_time", "outlines_by_time"),
        migrations.RenameIndex("rollup", "rollups_to_draw", "outlines_to_draw"),
        migrations.AlterField(
            "rollup",
            "device",
            models.ForeignKey("fleet.device", models.CASCADE, "rollups", db_index=False),
        ),
        migrations.AlterField("modelversion", "report", models.JSONField(db_column="report")),
        migrations.RenameField("modelversion", "report", "report_json"),
        migrations.RunPython(convert),
    ]
