import re

from django.contrib import admin
from django.urls import reverse

from fleet.models import Device, MachineType, Reading, Token, User
from scoring.ml.report import Report
from scoring.pipeline import registry
from tests.plant import OVERSTRAINED, PUMP_SOURCE, reading, send


def test_every_set_up_page_renders(signed_in, api, trained_mill_type):
    send(trained_mill_type, reading(OVERSTRAINED, failure=1))
    api()
    client = signed_in()
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        assert client.get(reverse(f"{name}_changelist")).status_code == 200
        for row in model.objects.all():
            assert client.get(reverse(f"{name}_change", args=[row.pk])).status_code == 200


def test_a_type_is_checked_before_it_is_saved(signed_in):
    url = "/admin/fleet/machinetype/add/"
    assert "cadence: " in signed_in().post(url, {"source": PUMP_SOURCE.replace("1min", "x")}).text
    assert signed_in().post(url, {"source": PUMP_SOURCE}).status_code == 302
    assert "exists already" in signed_in().post(url, {"source": PUMP_SOURCE}).text
    assert MachineType.objects.get().key == "pump"


def test_a_new_token_is_shown_once(signed_in):
    client = signed_in()
    page = client.post("/admin/fleet/token/add/", {"name": "gw", "role": "ingest"}, follow=True)
    secret = re.search(r"fw_[\w-]+", page.text)[0]
    assert Token.objects.get().digest == Token.digest_of(secret)
    assert secret not in client.get("/admin/fleet/token/").text


def test_a_person_can_be_added(signed_in):
    password = "a long enough pass phrase"
    form = {"username": "night", "role": "lead", "password1": password, "password2": password}
    signed_in().post("/admin/fleet/user/add/", form)
    assert User.objects.get(username="night", role="lead").check_password(password)


def test_training_is_started_and_a_model_activated(signed_in, trained_mill_type, mill_model):
    form = {"action": "train", "_selected_action": trained_mill_type.pk}
    assert "Waiting." in signed_in().post("/admin/fleet/machinetype/", form, follow=True).text
    second = registry.add_version(trained_mill_type, mill_model, Report(readings=1, devices=1))
    form = {"action": "activate", "_selected_action": second.pk}
    signed_in().post("/admin/scoring/modelversion/", form)
    assert registry.served_model(trained_mill_type).version_id == second.pk


def test_deleting_a_device_takes_its_readings_after_a_warning(signed_in, pump_type):
    send(pump_type, reading({"heat": 99}))
    url = f"/admin/fleet/device/{Device.objects.get().pk}/delete/"
    assert "with its 1 readings" in signed_in().get(url).text
    signed_in().post(url, {"post": "yes"})
    assert not Reading.objects.exists()
