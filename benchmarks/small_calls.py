"""One reading per POST, and a list of 50 alerts, beside Alerta. That needs PostgreSQL."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice

from benchmarks import alerta, mills, rig
from benchmarks.measuring import print_table, scaled, side_by_side
from tests import service

CONNECTIONS = 8
WEB_WORKERS = 2
DEVICES = 200
LISTED = 50
ROUNDS = 5
POSTS = scaled(1_000)  # In a round.


def main() -> None:
    with ExitStack() as stack:
        product = stack.enter_context(rig.installation(trained=True))
        web = stack.enter_context(product.serve("--only=web", f"--web-workers={WEB_WORKERS}"))
        ours, peer = rig.gateway(product, web), None
        if os.environ.get("DATABASE_URL"):
            peer = stack.enter_context(alerta.serve(WEB_WORKERS))

        rows = [_posts("stored", ours, peer)]
        with product.start(["forgewatch", "serve", "--only=scoring"]):
            _raise_alerts(ours)
            rows += [_lists(ours, peer), _posts("also scored and alerted", ours, peer)]
    print_table(["Call", "forgewatch, calls/s", "Alerta", "Ratio"], rows)


def _posts(outcome: str, ours: rig.Caller, peer: rig.Caller | None) -> list[str]:
    readings = mills.readings(DEVICES, -(-POSTS * (ROUNDS + 1) // DEVICES), prefix=outcome)

    def post(caller: rig.Caller, path: str, bodies: Iterator[bytes]) -> list[bytes]:
        return caller.post_all(path, list(islice(bodies, POSTS)), CONNECTIONS)

    own_bodies = iter([json.dumps([reading]).encode() for reading in readings])
    peer_bodies = iter([json.dumps(alerta.alert(reading)).encode() for reading in readings])

    def store() -> None:
        assert all(b'"stored":1' in answer for answer in post(ours, rig.READINGS, own_bodies))
        if outcome != "stored":  # Its scoring must not run on in Alerta's turn.
            _raise_alerts(ours, count=1)

    alert = partial(post, peer, "/alert", peer_bodies) if peer else None
    return _compare(f"One reading per POST, {outcome}", POSTS, store, alert, ROUNDS)


def _raise_alerts(ours: rig.Caller, count: int = LISTED) -> None:
    """Waits for the last. Single readings are scored in order, so all before it are done too."""
    readings = [mills.overstrained(f"strained-{number}") for number in range(count)]
    ours.call(rig.READINGS, json.dumps(readings).encode())
    device = f"/api/v1/devices/{readings[-1]['device']}/"
    service.eventually(lambda: json.loads(ours.call(device))["assessment"], seconds=120, pause=0.03)


def _lists(ours: rig.Caller, peer: rig.Caller | None) -> list[str]:
    def lister(caller: rig.Caller, path: str, key: str) -> Callable[[], object]:
        assert len(json.loads(caller.call(path))[key]) == LISTED
        return partial(caller.call, path)

    own = lister(ours, f"/api/v1/alerts/?limit={LISTED}", "results")
    other = lister(peer, f"/alerts?page-size={LISTED}", "alerts") if peer else None
    return _compare(f"A list of {LISTED} alerts", 1, own, other, rounds=101)


def _compare(
    title: str,
    calls: int,
    ours: Callable[[], object],
    peer: Callable[[], object] | None,
    rounds: int,
) -> list[str]:
    own, *others = side_by_side(*filter(None, [ours, peer]), rounds=rounds)
    compared = [text for time in others for text in (f"{calls / time:,.0f}", f"{time / own:.2f}")]
    return [title, f"{calls / own:,.0f}", *(compared or ["", ""])]
