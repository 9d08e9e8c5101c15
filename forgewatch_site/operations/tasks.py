from typing import Any

from celery import shared_task, signals
from django.conf import settings

from forgewatch_site.operations import heartbeat, mending, retention


@shared_task(name="mend_models")
def mend_models() -> None:
    mending.mend_models()


@shared_task(name="prune_readings")
def prune_readings() -> None:
    if settings.KEEP_DAYS:
        retention.prune(settings.KEEP_DAYS)


@signals.task_prerun.connect
def _record_heartbeat(task: Any, **_: object) -> None:
    heartbeat.beat((task.request.delivery_info or {}).get("routing_key", ""))
