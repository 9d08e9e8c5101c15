"""Finds active models that cannot be loaded, and has them replaced."""

import logging
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from fleet import jobs
from forgewatch_site.models import Damage
from scoring import registry
from scoring.models import ModelVersion
from scoring.training import TRAINING

logger = logging.getLogger(__name__)

RETRY_AFTER = timedelta(hours=6)  # Training may fail, for want of readings.


def mend_models() -> None:
    for version in ModelVersion.objects.filter(is_active=True).select_related("machine_type"):
        damage = Damage.objects.filter(version=version)
        if registry.read(version.pk):  # Not from the cache, which may predate the damage.
            if damage.exists():
                damage.delete()
        elif not damage.filter(retrained_at__gt=timezone.now() - RETRY_AFTER).exists():
            logger.error("%s is damaged, so a new one will be trained.", version)
            with transaction.atomic():
                Damage.objects.update_or_create({"retrained_at": timezone.now()}, version=version)
                jobs.request(TRAINING, version.machine_type, activate=True)
