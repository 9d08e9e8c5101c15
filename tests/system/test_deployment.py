import stat

import httpx


def test_behind_tls_the_deployment_check_is_clean_and_plain_http_is_sent_on(installation):
    installation.env |= {"FORGEWATCH_BEHIND_TLS": "true", "FORGEWATCH_ALLOWED_HOSTS": "plant.test"}
    installation.run("check", "--deploy", "--fail-level", "WARNING")
    with (
        installation.serve("--only", "web") as server,
        httpx.Client(base_url=server.url, trust_env=False) as browser,
    ):
        assert browser.get("/sign-in/").headers["Location"].startswith("https://")
        assert browser.get("/healthz", headers={"Host": "other.test"}).status_code == 400
        page = browser.get("/sign-in/", headers={"X-Forwarded-Proto": "https"})
        assert "max-age" in page.headers["Strict-Transport-Security"]
        assert "Secure" in page.headers["Set-Cookie"]
        secret = page.headers["Set-Cookie"].split(";")[0].removeprefix("csrftoken=")
        sent_on = {"X-Forwarded-Proto": "https", "Cookie": f"csrftoken={secret}"}
        for origin, status in ("https://plant.test", 200), ("https://other.test", 403):
            # By default, nginx puts its upstream's address in place of the browser's Host.
            form, headers = {"csrfmiddlewaretoken": secret}, sent_on | {"Origin": origin}
            assert browser.post("/sign-in/", data=form, headers=headers).status_code == status
        for path in installation.home.glob("forgewatch.sqlite3*"):  # With its write-ahead log.
            assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
