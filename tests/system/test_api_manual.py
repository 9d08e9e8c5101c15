"""Runs what docs/api.md shows, and Schemathesis, against a server of the test's own."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests import service
from tests.plant import reading

MANUAL = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,ignored_auth"
)
LEFT_OUT = [
    "receivers|deliveries",  # Made-up receivers would have the server call made-up hosts.
    "tokens/.",  # The test's own token must survive.
    "health",  # It rightly answers 503, since no worker runs here.
]
REAL_NAMES = '[parameters]\n"path.key" = "cnc-mill"\n"path.name" = "mill-1"\n"path.id" = 1\n'


def example(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        service.ready_installation(tmp_path_factory.mktemp("api")) as product,
        product.serve("--only", "web") as server,
    ):
        yield product, server, product.token("admin")


def test_the_curl_example_stores_a_reading(site):
    product, server, _ = site
    script = example("sh").replace("http://127.0.0.1:8000", server.url)
    env = product.env | {"no_proxy": "127.0.0.1"}
    done = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True)
    assert '"stored":1' in done.stdout, done.stderr


def test_the_gateway_example_keeps_readings_through_an_outage(site, tmp_path, monkeypatch):
    _, server, token = site
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    exec(example("python"), names := {})
    buffer, path = tmp_path / "buffer.sqlite3", "/api/v1/types/cnc-mill/readings/"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        cut_off = names["Gateway"](f"http://127.0.0.1:{deaf.getsockname()[1]}{path}", token, buffer)
        cut_off.add({"device": "gated", "time": "2025-01-01T00:00:00Z", "torque_nm": 40})
        assert not cut_off.flush()
    assert names["Gateway"](server.url + path, token, buffer).flush()
    stored = server.api(token).get("types/cnc-mill/readings/?device=gated").json()["results"]
    assert [row["torque_nm"] for row in stored] == [40]


def test_a_body_may_come_in_chunks(site):
    _, server, token = site
    chunks = iter([b"device,time,torque\n", b"chunky,2025-01-01,40\n"])
    answer = server.api(token).post(
        "types/cnc-mill/readings/", content=chunks, headers={"Content-Type": "text/csv"}
    )
    assert answer.request.headers["Transfer-Encoding"] == "chunked"
    assert answer.json()["stored"] == 1


def test_schemathesis_finds_nothing(site, tmp_path):
    _, server, token = site
    api = server.api(token)
    api.post("types/cnc-mill/readings/", json=[reading()]).raise_for_status()
    api.post("actions/", json={"device": "mill-1", "kind": "repair"}).raise_for_status()
    (tmp_path / "schemathesis.toml").write_text(REAL_NAMES)
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/v1/schema/"),
        *("--header", f"Authorization: Bearer {token}", "--checks", CHECKS),
        *("--phases", "examples,fuzzing", "--seed", "1", "--no-shrink"),
        *("--max-examples", os.environ.get("FORGEWATCH_FUZZ_EXAMPLES", "4")),
        *("--exclude-path-regex", "|".join(LEFT_OUT)),
    ]
    env = os.environ | {"no_proxy": "127.0.0.1"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
