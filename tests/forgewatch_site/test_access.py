import pytest
from rest_framework.test import APIClient

from fleet.models import User
from fleet.models.roles import Role
from forgewatch_site.pages import first_start
from maintenance.models import Alert
from tests.plant import reading, send

PLANNERS = {"admin", "planner"}
TRIAGERS = {*PLANNERS, "lead"}
PEOPLE = {*TRIAGERS, "viewer"}
PASSWORD = "a long enough pass phrase"


@pytest.mark.parametrize("role", Role.values)
@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("post", "/api/v1/types/pump/readings/", {"admin", "ingest"}),
        ("post", "/api/v1/types/pump/score/", {*PEOPLE, "ingest"}),
        ("get", "/api/v1/devices/mill-1/", PEOPLE),
        ("get", "/api/v1/alerts/", PEOPLE),
        ("post", "/api/v1/alerts/{alert}/acknowledge/", TRIAGERS),
        ("post", "/api/v1/actions/", PLANNERS),
        ("post", "/api/v1/alerts/bulk/", TRIAGERS),
        ("post", "/api/v1/breakdowns/", TRIAGERS),
        ("post", "/api/v1/work-orders/", PLANNERS),
        ("post", "/api/v1/service-changes/", PLANNERS),
        ("get", "/api/v1/receivers/", {"admin"}),
        ("get", "/api/v1/deliveries/", {"admin"}),
        ("get", "/api/v1/people/", {"admin"}),
        ("post", "/api/v1/tokens/", {"admin"}),
        ("post", "/alerts/selected/shelve/", TRIAGERS),
        ("post", "/handover/", TRIAGERS),
        ("post", "/work/new/", PLANNERS),
        ("get", "/notifications/", {"admin"}),
        ("post", "/receivers/new/", {"admin"}),
        ("get", "/", PEOPLE),
        ("get", "/fleet/", PEOPLE),
        ("get", "/devices/{device}/", PEOPLE),
        ("post", "/alerts/{alert}/acknowledge/", TRIAGERS),
        ("post", "/devices/{device}/interventions/new/", PLANNERS),
    ],
)
def test_each_role_may_do_only_its_part(api, signed_in, pump_type, role, method, path, allowed):
    send(pump_type, reading({"heat": 99}))
    alert = Alert.objects.get()
    client = api(role) if path.startswith("/api/") else signed_in(role)
    response = getattr(client, method)(path.format(alert=alert.pk, device=alert.device_id))
    assert response.status_code in ({200, 302, 400} if role in allowed else {403})


def test_only_administrators_reach_set_up(signed_in):
    assert signed_in("planner").get("/admin/").status_code == 302
    assert signed_in("admin").get("/admin/").status_code == 200


def test_a_browser_session_needs_a_csrf_token_in_rest(db):
    client = APIClient(enforce_csrf_checks=True)
    client.force_login(
        User.objects.create_user("admin", None, "admin"),
        "django.contrib.auth.backends.ModelBackend",
    )
    assert client.post("/api/v1/actions/").status_code == 403


def test_guessing_passwords_locks_the_sign_in(client, db):
    User.objects.create_user("lead", PASSWORD, "lead")
    for _ in range(10):
        client.post("/sign-in/", {"username": "lead", "password": "guess"})
    assert client.post("/sign-in/", {"username": "lead", "password": PASSWORD}).status_code == 429


def test_an_expired_session_sends_the_whole_page_to_sign_in(client):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/fleet/?q=a"}
    assert client.get("/", headers=headers)["HX-Redirect"] == "/sign-in/?next=/fleet/%3Fq%3Da"


def test_the_first_start_link_works_once(client, db):
    link = first_start.path()
    form = {"username": "owner", "password1": PASSWORD, "password2": PASSWORD}
    assert client.post(link.replace("admin", "other"), form).status_code == 404
    assert client.post(link, form | {"password1": "1", "password2": "1"}).status_code == 200
    assert client.post(link, form).url == "/"
    assert client.post(link, form | {"username": "second"}).status_code == 404
    assert User.objects.get().role == "admin"
