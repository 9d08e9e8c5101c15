"""From a gateway's POST to stored verdicts, for the types whose models read a device's past."""

import io
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import rig, simulated
from benchmarks.measuring import print_table, scaled, side_by_side
from tests import service

ROUNDS = 3
PAST = 30  # Readings of each device before the clock starts.
DAY = timedelta(days=1)


def main() -> None:
    cases: list[tuple[str, Callable[[], pd.DataFrame], int]] = [
        ("drive", partial(simulated.drives, 80), 2_000),
        ("shaft-summary", partial(simulated.shafts, 2, summarise=True), 2_000),
        ("shaft", partial(simulated.shafts, 2), 50),
    ]
    print_table(
        ["Type", "Devices, with a reading each", "Seconds", "Readings/s"],
        (_measure(key, simulate(), scaled(devices)) for key, simulate, devices in cases),
    )


def _measure(key: str, history: pd.DataFrame, devices: int) -> list[str]:
    with rig.installation() as product:
        history.to_parquet(file := product.folder / "history.parquet", index=False)
        product.run("import_readings", file, "--type", key)
        product.run("train", "--type", key)
        bodies = iter([_body(history, devices, step) for step in range(PAST + ROUNDS + 1)])
        with product.serve("--only=web", "--only=scoring") as server, rig.database(product) as db:
            api = server.api(product.token("ingest"))
            api.headers["Content-Type"] = "application/vnd.apache.parquet"

            def send(batches: int = 1) -> None:
                for _ in range(batches):
                    receipt = api.post(f"types/{key}/readings/", content=next(bodies)).json()
                    assert receipt["stored"] == devices, receipt
                service.eventually(partial(rig.is_scored, db), 900, pause=0.02)

            send(PAST)
            (seconds,) = side_by_side(send, rounds=ROUNDS)
    return [f"`{key}`", f"{devices:,}", f"{seconds:.2f}", f"{devices / seconds:,.0f}"]


def _body(history: pd.DataFrame, devices: int, step: int) -> bytes:
    """Each device replays the history from a place of its own, a reading a day until now."""
    places = np.random.default_rng(0).integers(len(history), size=devices) + step
    readings = history.iloc[places % len(history)].drop(columns="failure", errors="ignore")
    time = datetime.now(UTC) - (PAST + ROUNDS - step) * DAY
    if "rpm" in readings:  # So that no waveform's measures are known from another device's.
        readings["rpm"] += np.random.default_rng(step).uniform(-0.01, 0.01, devices)
    body = io.BytesIO()
    readings.assign(device=[f"live-{n}" for n in range(devices)], time=time).to_parquet(body)
    return body.getvalue()
