"""Time and memory of `forgewatch train` on the drives, and on ten copies of them."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

from benchmarks.datasets import dataset
from benchmarks.fleets import DRIVE_FILE
from benchmarks.measuring import print_table


def main() -> None:
    header = ["Readings", "Seconds", "Processor seconds", "Peak memory, MB"]
    print_table(header, map(_train, [1, 10]))


def _train(copies: int) -> list[str]:
    frame = pd.read_csv(dataset(DRIVE_FILE))
    with TemporaryDirectory() as home:
        path = Path(home) / "drives.csv"
        for copy in range(copies):
            frame.assign(device=frame["device"] + f"-{copy}").to_csv(path, index=False)
            _run(home, "import_readings", str(path))
        return [f"{copies * len(frame):,}", *(f"{figure:,.0f}" for figure in _run(home, "train"))]


def _run(home: str, *arguments: str) -> tuple[float, float, float]:
    command = [sys.executable, "-m", "forgewatch_site", *arguments, "--type", "drive"]
    environment = {**os.environ, "FORGEWATCH_HOME": home}
    start = perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed.")
    return perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
