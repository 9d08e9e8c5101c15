"""Runs the Compose file's own commands and health checks, as plain processes."""

import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.plant import PUMP_SOURCE, reading
from tests.service import eventually, free_port

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())[
    "services"
]


def test_every_service_is_checked_and_no_secret_has_a_default():
    for service in SERVICES.values():
        assert service["healthcheck"]["test"]
        for name, value in service.get("environment", {}).items():
            if name.endswith(("PASSWORD", "SECRET")):
                assert ":?" in value or value.endswith(":-}")


@pytest.mark.servers
def test_the_services_start_together_get_healthy_and_raise_an_alert(installation):
    port = str(free_port())
    ours = {name: service for name, service in SERVICES.items() if "build" in service}

    def local(text):
        return text.replace("8000", port).replace("0.0.0.0", "127.0.0.1").replace("$$", "$")

    def is_healthy(service):
        check = ["sh", "-c", local(service["healthcheck"]["test"])]
        return not subprocess.run(check, env=installation.env, capture_output=True).returncode

    assert not is_healthy(ours["web"])
    assert not is_healthy(ours["beat"])
    with ExitStack() as stack:
        running = {
            name: stack.enter_context(installation.start(shlex.split(local(service["command"]))))
            for name, service in ours.items()
        }
        for service in ours.values():
            eventually(lambda service=service: is_healthy(service), seconds=90, pause=1)
        (installation.folder / "pump.toml").write_text(PUMP_SOURCE)
        installation.run("load_type", "pump.toml")
        running["web"].url = f"http://127.0.0.1:{port}"
        api = running["web"].api(installation.token("admin"))
        api.post("types/pump/readings/", json=[reading({"heat": 99})])
        assert eventually(lambda: api.get("alerts/").json()["results"])[0]["band"] == "stop"
