"""Every version must open what earlier ones wrote. When this fails, mend the code, not the file."""

import pandas as pd
from django.conf import global_settings
from django.db import transaction
from rest_framework.test import APIClient

from fleet.jobs.pending_scores import mark_unscored
from fleet.models import Device, Reading, User
from forgewatch_site.operations.backup import restore
from maintenance.models import Alert
from maintenance.tasks import score_pending
from scoring.models import Assessment, ModelVersion
from scoring.pipeline import registry
from tests.stored.plant import PASSWORD, TOKEN


def verdicts():
    figures = ["band", "risk", "life_budget", "anomaly_score"]
    return pd.DataFrame(Assessment.objects.order_by("device", "time").values(*figures))


def test_stored_models_give_their_verdicts_again_and_everything_opens(
    backup, transactional_db, signed_in, settings
):
    restore(backup, print, replace=True)
    given = verdicts()
    assert given.notna().any().all()  # Every head had its say.
    assert any(registry.load(version).past.span for version in ModelVersion.objects.all())

    Assessment.objects.all().delete()
    with transaction.atomic():
        keys = Reading.objects.order_by("device", "time").values_list("device", "time")
        mark_unscored(keys, is_history=True)
    score_pending()
    pd.testing.assert_frame_equal(verdicts(), given, rtol=1e-3, atol=1e-6)

    settings.PASSWORD_HASHERS = global_settings.PASSWORD_HASHERS
    assert User.objects.get(username="admin").check_password(PASSWORD)
    panel = APIClient(HTTP_AUTHORIZATION=f"Bearer {TOKEN}")
    assert panel.get("/api/v1/alerts/?device=mill-0").json()["results"][0]["band"] == "stop"
    admin = signed_in("admin")
    for thing in *ModelVersion.objects.all(), *Device.objects.all(), *Alert.objects.all():
        assert admin.get(thing.get_absolute_url()).status_code == 200
