"""Trains on 90 days of twenty simulated pumps at a reading a minute, with 30 failures."""

import os
import subprocess
from datetime import timedelta
from time import perf_counter

import pandas as pd

from benchmarks import rig
from benchmarks.measuring import print_table, scaled
from tests import wearing_pumps

PUMPS = 20


def main() -> None:
    with rig.installation() as product:
        (source := product.folder / "pump.toml").write_text(wearing_pumps.type_source("1min"))
        product.run("load_type", source)
        count = 0
        for number in range(PUMPS):
            readings = _pump(number)
            readings.to_parquet(file := product.folder / "history.parquet", index=False)
            product.run("import_readings", file, "--type", "process-pump")
            count += len(readings)
        start = perf_counter()
        command = ["forgewatch", "train", "--type", "process-pump"]
        with subprocess.Popen(command, env=product.env) as training:
            peak_kib = os.wait4(training.pid, 0)[2].ru_maxrss
        row = f"{count:,}", f"{perf_counter() - start:.0f}", f"{peak_kib / 2**20:.2f}"
    print_table(["Readings", "Seconds to train and replay", "Peak memory, GiB"], [row])


def _pump(number: int) -> pd.DataFrame:
    readings, failures = wearing_pumps.pump(
        f"pump-{number}", scaled(92), 1 + number % 2, timedelta(minutes=1)
    )
    return readings.assign(failure=readings["time"].isin(failures).astype(int))
