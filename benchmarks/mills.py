"""Simulated mill readings for the speed benchmarks."""

from datetime import UTC, datetime
from pathlib import Path

from forgewatch_site.demo import mill

DATA = Path(__file__).parents[1] / "data"
TYPE_SOURCE = (DATA / "types" / "cnc-mill.toml").read_text(encoding="utf-8")


def readings(devices: int, each: int, prefix: str = "mill") -> list[dict[str, object]]:
    """In order of time, as gateways send them, and ending now."""
    now = datetime.now(UTC)
    names = [f"{prefix}-{number}" for number in range(devices)]
    runs = [[m.reading(name, time) for time, m in mill.simulate(name, now, each)] for name in names]
    return [reading for moment in zip(*runs, strict=True) for reading in moment]
