"""Alerta, the peer for small calls, on the product's web server and a scratch database."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import rig
from forgewatch_site.runtime import processes
from tests import service

PACKAGES = ["alerta-server==9.1.*", "psycopg2-binary", "granian"]


@contextmanager
def serve(web_workers: int) -> Iterator[rig.Caller]:
    """With its default settings, so unlike forgewatch it checks no token."""
    with rig.installation() as peer:
        programs = _install(Path(os.environ.get("FORGEWATCH_BENCH_ALERTA") or peer.folder / "env"))
        (peer.folder / "peer.py").write_text("from alerta import create_app\napp = create_app()\n")
        del peer.env["PYTHONPATH"]
        # Its workers would race to create the tables.
        with peer.start([str(programs / "python"), "peer.py"]) as setup:
            assert setup.popen.wait() == 0, setup.output()
        port = service.free_port()
        *command, _ = processes.commands("127.0.0.1", port, web_workers)["web"]
        with peer.start([str(programs / "python"), "-m", *command, "peer:app"]):
            service.eventually(lambda: rig.is_listening(port), seconds=120)
            yield rig.Caller(f"http://127.0.0.1:{port}")


def alert(reading: dict[str, object]) -> dict[str, object]:
    return {
        "resource": reading["device"],
        "event": "Torque",
        "environment": "Production",
        "service": ["Mills"],
        "severity": "major",
        "value": str(reading["torque_nm"]),
        "text": "The torque is high.",
    }


def _install(folder: Path) -> Path:
    """Its requirements must not mix with the product's, so it has an environment of its own."""
    programs = folder / "bin"
    if not (programs / "alertad").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", *PACKAGES], check=True)
    return programs
