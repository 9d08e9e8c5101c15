from random import Random

from celery import shared_task
from django.conf import settings

from forgewatch_site.demo import plant


@shared_task(name="feed_demo")
def feed_demo() -> None:
    if settings.DEMO:  # Never write simulated readings into a real plant.
        plant.send_readings(Random())  # noqa: S311
