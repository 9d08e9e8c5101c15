"""Single sign-on in Chromium, against a real OpenID provider."""

import json
import time
from io import StringIO

import pytest
from django.core.management import call_command
from playwright.sync_api import expect

from fleet.models import User
from fleet.validation.errors import InputError
from forgewatch_site.runtime.oidc_settings import Provider, parse_rules
from tests.plant import place
from tests.service import Installation, free_port
from tests.system import programs

pytestmark = pytest.mark.servers

PASSWORD = "a long enough pass phrase"
ADA = {"sub": "1", "preferred_username": "ada", "email": "ada@example.com", "groups": ["Leads"]}


@pytest.fixture
def provider(browser, live_server, settings, tmp_path):
    port, rules = free_port(), parse_rules("IT=admin; Leads=lead@North")
    settings.PUBLIC_URL = live_server.url
    settings.OIDC = Provider(f"http://127.0.0.1:{port}", "forgewatch", "shared", rules)
    place("North")
    way_back = f"{live_server.url}/sign-on/return/"
    with programs.openid_provider(Installation(tmp_path), port, way_back) as server:
        yield server


@pytest.fixture
def page(provider, live_server, new_context):
    return new_context(base_url=live_server.url).new_page()


def sign_on(page, claims, spoil=None):
    """Gives the address with which the provider sent the browser back."""
    page.context.clear_cookies()
    page.goto("/fleet/?q=a&band=stop")
    page.get_by_role("link", name="Use your company account").click()
    page.fill("[name=claims]", json.dumps(claims))
    page.fill("[name=spoil]", json.dumps(spoil))
    with page.expect_request("**/sign-on/return/*") as answer:
        page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("main")).to_be_visible()
    return answer.value.url


def is_signed_in(page):
    return page.request.get("/api/v1/alerts/").status == 200


def test_groups_give_the_role_and_sites_and_a_password_works_without_the_provider(provider, page):
    local = User.objects.create_user("ada", PASSWORD, "admin")
    sign_on(page, ADA)
    assert page.url.endswith("/fleet/?q=a&band=stop")
    ada = User.objects.exclude(pk=local.pk).get()
    assert (ada.username, ada.role, ada.site_names) == ("ada-2", "lead", ["North"])

    sign_on(page, ADA | {"groups": ["Canteen"]})
    expect(page.get_by_text("None of your groups has access")).to_be_visible()
    assert not is_signed_in(page)
    with pytest.raises(InputError, match=r"attention: workers\.$"):
        call_command("doctor", stdout=StringIO())

    provider.kill()
    with pytest.raises(InputError, match="sign-on"):
        call_command("doctor", stdout=StringIO())
    page.goto("/")
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Queue")).to_be_visible()


def test_a_wrong_expired_or_replayed_answer_signs_nobody_in(page, caplog):
    for spoil, cause in [
        ({"forged": True}, "bad_signature"),
        ({"exp": int(time.time()) - 600}, "expired"),
        ({"aud": "another-program"}, "aud"),
        ({"iss": "http://127.0.0.1/another"}, "iss"),
        ({"nonce": "of-an-earlier-sign-in"}, "nonce"),
    ]:
        caplog.clear()
        sign_on(page, ADA, spoil)
        expect(page.get_by_text("cannot be verified")).to_be_visible()
        assert cause in caplog.text
        assert not User.objects.exists()

    answer = sign_on(page, ADA, spoil={"harmless": True})
    assert is_signed_in(page)
    assert page.goto(answer).status == 403
    page.context.clear_cookies()
    assert page.goto(answer).status == 403
    assert not is_signed_in(page)
