"""The public drive and turbofan sets, as the frames that training and scoring take."""

from pathlib import Path

import pandas as pd

from benchmarks.datasets import dataset

ROOT = Path(__file__).parent.parent
DRIVE_TYPE = ROOT / "data/types/drive.toml"
DRIVE_FILE = "drives/device_failure.csv"
TURBOFAN_TYPE = ROOT / "docs/examples/turbofan.toml"
TURBOFAN_COLUMNS = [
    "device",
    "cycle",
    *(f"setting{number}" for number in range(1, 4)),
    *(f"sensor{number}" for number in range(1, 22)),
]


def drives() -> pd.DataFrame:
    frame = pd.read_csv(dataset(DRIVE_FILE))
    return frame.assign(time=pd.to_datetime(frame.pop("date"), utc=True))


def turbofans(name: str) -> pd.DataFrame:
    """A cycle a day. Each engine's last row is marked as a failure, which holds for `train_*`."""
    frame = pd.read_csv(dataset(f"cmapss/{name}.txt"), sep=r"\s+", names=TURBOFAN_COLUMNS)
    return frame.assign(
        time=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(frame["cycle"], unit="D"),
        failure=frame["cycle"] == frame.groupby("device")["cycle"].transform("max"),
    )


def history_of(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The readings, and their failures as events."""
    failures = frame.loc[frame["failure"] == 1, ["device", "time"]]
    return frame.drop(columns="failure"), failures.assign(kind="failure", mode="")
