"""Scratch installations for the speed benchmarks, and the ways to put load on them."""

import json
import socket
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import psycopg

from benchmarks import mills
from tests import service

READINGS = "/api/v1/types/cnc-mill/readings/"


@contextmanager
def installation(*, trained: bool = False) -> Iterator[service.Installation]:
    with TemporaryDirectory() as folder, service.installation(Path(folder)) as product:
        product.env["PYTHONPATH"] = str(Path(__file__).parents[1])
        if trained:
            product.run("import_readings", mills.SAMPLE, "--type", "cnc-mill")
            product.run("train", "--type", "cnc-mill")
        yield product


def inside(product: service.Installation, function: str, *arguments: object) -> Any:
    """Call `module.function` of the benchmarks in a process with the installation's database."""
    module = function.partition(".")[0]
    code = f"print(json.dumps({function}(*{arguments!r})))"
    script = f"import json; from benchmarks import {module}; {code}"
    return json.loads(product.run("shell", "--no-imports", "--command", script).stdout)


def database(product: service.Installation) -> closing[Any]:
    if url := product.env.get("DATABASE_URL"):
        return closing(psycopg.connect(url, autocommit=True))
    return closing(sqlite3.connect(product.home / "forgewatch.sqlite3", timeout=60))


def is_scored(database: Any) -> bool:
    return not database.execute("SELECT 1 FROM fleet_pendingscore LIMIT 1").fetchall()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Caller:
    """A bare HTTP client. A richer one would take much of the CPU from the server."""

    def __init__(self, url: str, **headers: str) -> None:
        self._address = urlsplit(url).netloc
        self._headers: Mapping[str, str] = {"Content-Type": "application/json", **headers}

    @contextmanager
    def connected(self) -> Iterator[Callable[..., bytes]]:
        with closing(HTTPConnection(self._address, timeout=120)) as connection:

            def call(path: str, body: bytes | None = None) -> bytes:
                connection.request("POST" if body else "GET", path, body, self._headers)
                answer = connection.getresponse()
                content = answer.read()
                assert answer.status < 300, (path, answer.status, content[:500])
                return content

            yield call

    def call(self, path: str, body: bytes | None = None) -> bytes:
        with self.connected() as call:
            return call(path, body)

    def post_all(self, path: str, bodies: Sequence[bytes], connections: int) -> list[bytes]:
        def post_share(first: int) -> list[bytes]:
            with self.connected() as call:
                return [call(path, body) for body in bodies[first::connections]]

        with ThreadPoolExecutor(connections) as pool:
            return [each for share in pool.map(post_share, range(connections)) for each in share]


def gateway(product: service.Installation, server: service.Process) -> Caller:
    return Caller(server.url, Authorization=f"Bearer {product.token('admin')}")


def browser(product: service.Installation, server: service.Process) -> Caller:
    return Caller(server.url, Cookie="=".join(inside(product, "probes.session_cookie")))
