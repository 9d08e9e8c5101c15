import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from fleet.models import User
from fleet.validation.errors import InputError
from forgewatch_site.accounts.outside_people import admit
from forgewatch_site.accounts.sign_in import BACKEND
from forgewatch_site.pages import first_start
from forgewatch_site.runtime import oidc_settings
from tests.plant import place
from tests.service import free_port

PASSWORD = "a long enough pass phrase"
RULES = """IT = admin; Staff=viewer; CN=Leads,OU=Plant=lead@north
    South leads=lead@South; Planners=planner@North, South; Old=planner@Closed;"""


@pytest.fixture(autouse=True)
def provider(db, settings):
    rules = oidc_settings.parse_rules(RULES)
    settings.OIDC = oidc_settings.Provider(f"http://127.0.0.1:{free_port()}", "id", "secret", rules)
    place("North"), place("South")


def claims(*groups, **others):
    return {"iss": "https://id.example", "sub": "1", "groups": list(groups), **others}


@pytest.mark.parametrize(
    ("groups", "role", "sites"),
    [
        (["Staff"], "viewer", []),
        (["CN=Leads,OU=Plant", "Staff"], "lead", ["North"]),
        (["CN=Leads,OU=Plant", "South leads"], "lead", ["North", "South"]),
        (["Old", "South leads"], "lead", ["South"]),
        (["Planners", "IT"], "admin", []),
    ],
)
def test_each_sign_in_sets_the_role_and_the_sites_afresh(groups, role, sites):
    admit(claims("Planners"))
    admit(claims(*groups))
    person = User.objects.get()
    assert (person.role, person.site_names) == (role, sites)


@pytest.mark.parametrize("groups", [[], ["Canteen"], ["Old"], "IT department", None])
def test_without_a_mapped_group_there_is_no_account_and_no_session(groups):
    with pytest.raises(InputError, match="None of your groups"):
        admit(claims() | {"groups": groups})
    assert not User.objects.exists()
    (browser := Client()).force_login(admit(claims("Staff")), BACKEND)
    with pytest.raises(InputError):
        admit(claims() | {"groups": groups})
    assert browser.get("/").status_code == 302


def test_an_identity_takes_over_no_account_by_its_name_or_address():
    local = User.objects.create(username="Ada", email="ada@example.com", role="admin")
    same = {"preferred_username": "ada", "email": "ada@example.com"}
    people = [
        admit(claims("Staff", **same, **other))
        for other in ({}, {"sub": "2"}, {"iss": "https://other.example"})
    ]
    assert [person.username for person in people] == ["ada-2", "ada-3", "ada-4"]
    assert admit(claims("Staff", preferred_username="renamed")) == people[0]
    assert User.objects.get(role="admin") == local


def test_an_outside_person_has_no_password_and_is_not_the_last_administrator(api, client):
    person = admit(claims("IT", preferred_username="ada"))
    assert first_start.is_pending()
    url, admin = f"/api/v1/people/{person.pk}/", api()
    assert admin.patch(url, {"password": PASSWORD}).status_code == 400
    assert admin.post(f"{url}invite/").status_code == 409
    person.set_password(PASSWORD)
    person.save()
    assert client.post("/sign-in/", {"username": "ada", "password": PASSWORD}).status_code == 200

    local = User.objects.create_user("owner", PASSWORD, "admin")
    assert admin.patch(f"/api/v1/people/{local.pk}/", {"is_active": False}).status_code == 400
    admin.patch(url, {"is_active": False})
    with pytest.raises(InputError, match="switched off"):
        admit(claims("IT"))


def test_a_provider_that_is_down_is_named_as_the_cause(client):
    answer = client.get("/sign-on/")
    assert (answer.status_code, "password still works" in answer.text) == (502, True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"OIDC_ISSUER": "http://id.example"}, "https://"),
        ({"URL": ""}, "needs FORGEWATCH_URL"),
        ({"OIDC_GROUPS": "Gateways=ingest"}, "The roles are"),
        ({"OIDC_GROUPS": "Leads=lead@"}, "The roles are"),
        ({"OIDC_GROUPS": "Leads=lead@North, IT=admin"}, "semicolons"),
        ({"OIDC_GROUPS": "Leads=lead, IT=admin"}, "semicolons"),
        ({"OIDC_GROUPS": "IT=admin@North"}, "whole plant"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, changes, cause):
    sound = {"URL": "https://plant.example", "OIDC_ISSUER": "https://id.example"}
    sound |= {"OIDC_CLIENT_ID": "id", "OIDC_CLIENT_SECRET": "secret", "OIDC_GROUPS": "IT=admin"}
    for name, value in (sound | changes).items():
        monkeypatch.setenv(f"FORGEWATCH_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=cause):
        oidc_settings.read()
