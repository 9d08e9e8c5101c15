"""Batches over HTTP, committed, beside a plain ModelSerializer endpoint."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks import mills
from benchmarks.measuring import print_table, seconds, side_by_side
from forgewatch_site import processes
from tests import service

ROUNDS = 5
SHAPES = [(1, 1), (100, 10), (100, 100), (2_000, 5)]  # Devices, and readings of each in a batch.
URL = "types/cnc-mill/readings/"


def main() -> None:
    with TemporaryDirectory() as folder, service.installation(Path(folder)) as product:
        token = product.token("admin")
        with product.serve("--only", "web") as server, _baseline(product) as baseline:
            clients = server.api(token), baseline.api(token)
            header = [
                "Batch",
                "Devices",
                "forgewatch, readings/s",
                "Plain",
                "Ratio",
                "Flat",
                "Ratio",
            ]
            print_table(header, (_compare(*clients, *shape) for shape in SHAPES))
    with TemporaryDirectory() as folder, service.installation(Path(folder)) as product:
        print(f"\nAlso scored and alerted: {_scored_rate(product):,.0f} readings/s.")


def _compare(ours: httpx.Client, peer: httpx.Client, devices: int, each: int) -> list[str]:
    size = devices * each
    bodies = _bodies(devices, each)
    endpoints = (ours, URL), (peer, "plain/"), (peer, "flat/")
    own, *others = side_by_side(
        *(_poster(client, url, bodies, size) for client, url in endpoints), rounds=ROUNDS
    )
    compared = (text for time in others for text in (f"{size / time:,.0f}", f"{time / own:.1f}"))
    return [f"{size:,}", f"{devices:,}", f"{size / own:,.0f}", *compared]


def _scored_rate(product: service.Installation, devices: int = 100, each: int = 100) -> float:
    product.run("import_readings", mills.DATA / "samples/simulated-mills.csv", "--type", "cnc-mill")
    product.run("train", "--type", "cnc-mill")
    bodies = _bodies(devices, each)
    with product.serve() as server:
        api = server.api(product.token("admin"))
        post = _poster(api, URL, bodies, devices * each)

        def post_and_wait(batches: int) -> None:
            for _ in range(batches):
                post()
            service.eventually(
                lambda: all(
                    d["assessment"] for d in api.get("devices/?limit=200").json()["results"]
                )
            )

        post_and_wait(1)
        return ROUNDS * devices * each / seconds(lambda: post_and_wait(ROUNDS))


def _bodies(devices: int, each: int) -> list[str]:
    readings = mills.readings(devices, each * (ROUNDS + 1), prefix=f"{devices}x{each}")
    size = devices * each
    return [json.dumps(readings[start : start + size]) for start in range(0, len(readings), size)]


def _poster(client: httpx.Client, url: str, bodies: list[str], size: int) -> Callable[[], None]:
    waiting = iter(bodies)

    def post() -> None:
        answer = client.post(
            url, content=next(waiting), headers={"Content-Type": "application/json"}
        )
        assert answer.json()["stored"] == size, answer.text

    return post


@contextmanager
def _baseline(product: service.Installation) -> Iterator[service.Process]:
    peer = service.Installation(product.folder)
    peer.env = product.env | {
        "DJANGO_SETTINGS_MODULE": "benchmarks.baseline.settings",
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    with peer.start([sys.executable, "-m", "django", "migrate", "--run-syncdb"]) as migration:
        assert migration.popen.wait() == 0, migration.output()
    port = service.free_port()
    command = processes.commands("127.0.0.1", port, web_workers=1)["web"]
    with peer.start([sys.executable, "-m", *command]) as server:
        server.url = f"http://127.0.0.1:{port}"
        service.eventually(lambda: _answers(server.url))
        yield server


def _answers(url: str) -> bool:
    try:
        return bool(httpx.get(url, trust_env=False))
    except httpx.TransportError:
        return False
