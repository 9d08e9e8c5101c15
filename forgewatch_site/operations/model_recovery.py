"""Finds active models that cannot be loaded, and has them replaced."""

import logging
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from fleet.jobs import runner
from forgewatch_site.models import Damage
from scoring.models import ModelVersion
from scoring.pipeline import registry
from scoring.training.training_job import TRAINING

logger = logging.getLogger(__name__)

RETRY_AFTER = timedelta(hours=6)  # Training may fail, for want of readings.


def recover_models() -> None:
    for version in ModelVersion.objects.filter(is_active=True).select_related("machine_type"):
        damage = Damage.objects.filter(version=version)
        if registry.read(version.pk):  # Not from the cache, which may predate the damage.
            if damage.exists():
                damage.delete()
        elif not damage.filter(retrained_at__gt=timezone.now() - RETRY_AFTER).exists():
            logger.error("%s cannot be loaded, so a new one will be trained.", version)
            with transaction.atomic():
                Damage.objects.update_or_create({"retrained_at": timezone.now()}, version=version)
                runner.request(TRAINING, version.machine_type)
