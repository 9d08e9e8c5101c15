"""Machines with no recorded failures, for the anomaly tests."""

from datetime import timedelta

import numpy as np
import pandas as pd
from django.conf import settings
from msgspec.structs import asdict

from fleet.definitions import parse_definition
from forgewatch_site.demo.shaft_simulator import Shaft
from scoring.ml.anomaly.fitting import fit_anomaly
from scoring.ml.anomaly.head import Choice
from scoring.ml.assess import assess
from scoring.ml.model import Model
from tests.plant import LONG_AGO

SHAFT_SOURCE = (settings.DATA_DIR / "types" / "shaft.toml").read_text(encoding="utf-8")
FAN_SOURCE = """
key = "fan"
cadence = "1min"
[channels]
speed = { role = "operating", unit = "rpm" }
shake = { unit = "mm/s" }
current = { unit = "A" }
ambient = { unit = "°C" }
supply = { unit = "V" }
"""


def fan(count, *, seed=0, at=0, device="fan-1", speeds=(900, 1_500), gain=1):
    """Healthy readings from minute `at`. The air warms for a day; the supply is constant."""
    random = np.random.default_rng(seed)
    minutes = at + np.arange(count)
    speed = random.uniform(*speeds, count)
    return pd.DataFrame(
        {
            "device": device,
            "time": pd.Timestamp(LONG_AGO) + pd.to_timedelta(minutes, "min"),
            "speed": speed,
            "shake": gain * 2 * (speed / 1_000) ** 2 * random.normal(1, 0.02, count),
            "current": speed / 100 + random.normal(0, 0.1, count),
            "ambient": 15 + np.minimum(minutes, 1_500) / 500 + random.normal(0, 0.05, count),
            "supply": 400.0,
        }
    )


def shaft(conditions, *, seed=0, day=0):
    machine = Shaft("shaft-1", np.random.default_rng(seed), speeds=(110, 130))
    return machine.readings(conditions, LONG_AGO + timedelta(days=day))


def learn(source, healthy, **choice):
    head, _ = fit_anomaly(parse_definition(source), [healthy], Choice(**choice))
    return Model.from_json(Model(type_source=source, anomaly=head).to_json())


def verdicts(model, readings):
    return pd.DataFrame(map(asdict, assess(model.definition, model, readings)))


def records(readings):
    """As a gateway would send them."""
    return [
        {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in row.items()}
        | {"time": row["time"].isoformat()}
        for row in readings.to_dict("records")
    ]
