"""Through a real nginx with the shipped configuration, and TLS."""

import re

import httpx
import pytest
from django.test import RequestFactory

from forgewatch_site.runtime import proxy
from tests.plant import HEALTHY, minutes_ago, reading
from tests.service import free_port
from tests.system import programs

PASSWORD = "a long enough pass phrase"


def submit(browser, url, **fields):
    page = browser.get(url, follow_redirects=True)
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
    origin = {"Origin": f"https://{page.url.netloc.decode()}"}
    return browser.post(page.url, data={"csrfmiddlewaretoken": token, **fields}, headers=origin)


@pytest.mark.servers
def test_people_and_gateways_work_through_nginx_under_a_prefix(installation):
    programs.program("nginx")
    port, certificate = free_port(), programs.Certificate(installation.folder)
    url = f"https://127.0.0.1:{port}/plant"
    installation.env |= {"FORGEWATCH_BEHIND_TLS": "true", "FORGEWATCH_URL": url}

    def client(address, **options):
        transport = httpx.HTTPTransport(verify=certificate.trust, local_address=address)
        return httpx.Client(transport=transport, base_url=url, timeout=60, **options)

    with (
        installation.serve("--only", "web") as server,
        programs.nginx(installation, port, server.url, "/plant"),
        client("127.0.0.1") as owner,
        client("127.0.0.2", headers={"X-Forwarded-For": "127.0.0.1"}) as careless,
    ):
        link = re.search(r"http\S+/first-start/\S+", server.output())[0]
        made = submit(owner, link, username="owner", password1=PASSWORD, password2=PASSWORD)
        assert made.headers["Location"] == "/plant/"
        for page in "/", "/fleet/", "/admin/", "/api/docs/":
            links = re.findall(r'(?:href|src|action|hx-get)="(/[^"]*)"', owner.get(page).text)
            assert links
            assert [link for link in links if not link.startswith("/plant/")] == []
        assert owner.get("/static/site/base.css").status_code == 200
        assert owner.get("/fleet").headers["Location"] == "/plant/fleet/"

        batch = [reading(HEALTHY, f"mill-{n % 2}", minutes_ago(n)) for n in range(7_000)]
        gateway = {"Authorization": f"Bearer {installation.token('ingest')}"}
        sent = owner.post("/api/v1/types/cnc-mill/readings/", json=batch, headers=gateway)
        assert (len(sent.request.content) > 2**20, sent.json()["stored"]) == (True, 7_000)
        assert owner.get("/api/v1/devices/?limit=1").json()["next"].startswith(f"{url}/api/v1/")

        owner.cookies.clear()
        guesses = [submit(careless, "/", username="owner", password="guess") for _ in range(10)]
        assert guesses[-1].status_code == 429
        signed_in = submit(owner, "/fleet/", username="owner", password=PASSWORD)
        assert signed_in.headers["Location"] == "/plant/fleet/"


@pytest.mark.parametrize(
    ("proxies", "header", "client"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "192.0.2.9, 192.0.2.1", "192.0.2.1"),
        (2, "192.0.2.9, 192.0.2.1:5000, 192.0.2.2", "192.0.2.1"),
        (1, "[2001:db8::1]:5000", "2001:db8::1"),
        (1, "2001:db8::1", "2001:db8::1"),
        (2, "192.0.2.1", "127.0.0.1"),
        (1, "unknown", "127.0.0.1"),
        (1, "", "127.0.0.1"),
    ],
)
def test_only_the_proxies_own_word_names_the_client(settings, proxies, header, client):
    settings.PROXIES = proxies
    environ = RequestFactory().get("/", headers={"X-Forwarded-For": header}).environ
    proxy.restore_client_address(environ)
    assert environ["REMOTE_ADDR"] == client
