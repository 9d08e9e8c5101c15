from datetime import timedelta
from typing import Any

from django.db import migrations
from django.utils import timezone


def count_twins_once(apps: Any, editor: Any) -> None:
    """A breakdown used to count beside the flag on a reading of the same failure."""
    events, records = (
        apps.get_model("fleet", model).objects.using(editor.connection.alias)
        for model in ("LifeEvent", "FailureRecord")
    )
    hour = timedelta(hours=1)
    for record in records.exclude(source="flag"):
        near = {"time__gt": record.time - hour, "time__lt": record.time + hour}
        if record.is_date_only:
            near = {"time__date": timezone.localdate(record.time)}
        failures = events.filter(device=record.device_id, kind="failure")
        flags = records.filter(device=record.device_id, source="flag", **near)
        if (twins := failures.filter(time__in=flags.values("time"))).update(is_reported=True):
            twins.filter(mode="").update(mode=record.mode)
            failures.filter(time=record.time).delete()


class Migration(migrations.Migration):
    dependencies = [("maintenance", "0004_failure_records")]

    operations = [migrations.RunPython(count_twins_once)]
