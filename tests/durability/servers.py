"""A PostgreSQL and a Redis of the drill's own, so that it can kill them."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.service import Process, eventually, free_port

DEBIAN_POSTGRES = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
PASSWORD = "never-in-a-log"


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *DEBIAN_POSTGRES]))
    assert found, f"Install {name} to run the drill."
    return found


class Server:
    """One program, which can be stopped and started again on the same port."""

    def __init__(self, installation, command, ready, **options):
        self._installation, self._command, self._options = installation, command, options
        self._ready = ready
        self.process = None

    def start(self):
        process = self.process = Process(self._command, self._installation, **self._options)
        eventually(lambda: self._ready in process.output() or process.ended(), seconds=180)
        assert not process.ended(), process.output()

    def kill(self):
        self.process.kill()
        self.process.popen.wait()

    def forbid_writing(self):
        """As its own user, since root in a container may not set another's limits."""
        for pid in self.process.members():  # One that has ended meanwhile needs no limit.
            command = [program("prlimit"), f"--pid={pid}", "--fsize=0"]
            subprocess.run(command, capture_output=True, **self._options)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.stop()


@contextmanager
def postgres(installation):
    port = free_port()
    installation.env["DATABASE_URL"] = f"postgresql://drill:{PASSWORD}@127.0.0.1:{port}/postgres"
    with TemporaryDirectory(prefix="forgewatch-postgres-") as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = [program("initdb"), "--username=drill", "--auth=trust", "--encoding=UTF8"]
        subprocess.run([*create, "--no-sync", folder], check=True, capture_output=True, **options)
        command = [program("postgres"), "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with Server(installation, command, "ready to accept connections", **options) as server:
            yield server


def redis(installation):
    """It saves nothing, so it comes back empty."""
    port = free_port()
    installation.env["REDIS_URL"] = f"redis://127.0.0.1:{port}/0"
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    return Server(installation, command, "Ready to accept connections")
