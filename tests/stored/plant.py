"""A small simulated plant, with a model of each kind."""

from datetime import timedelta

import numpy as np
from django.utils import timezone

from fleet.assets.machine_types import find_type, load_type
from fleet.jobs import runner
from fleet.models import Device, Token, User
from forgewatch_site.demo import shaft_simulator
from maintenance.models import Action, Receiver
from maintenance.notifications import outbox
from scoring.training.training_job import TRAINING
from tests import plant

PASSWORD = "the fixture's pass phrase"
TOKEN = "fw_fixture"
KEPT_READINGS = 60  # Of each device. The models learn from more.
TRENDS = 'key = "mill-with-trends"\nhorizon = "15min"\nhistory = "1h"'


def build():
    mills = plant.simulated_history()[0]
    learn(find_type("cnc-mill"), mills.copy())
    trends = plant.MILL_SOURCE.replace('key = "cnc-mill"', TRENDS)
    learn(load_type(trends)[0], mills.assign(device="trend-" + mills["device"]))
    machine = shaft_simulator.Shaft("shaft-1", np.random.default_rng(0))
    learn(
        find_type("shaft-summary"),
        machine.readings([shaft_simulator.HEALTHY] * 600, plant.LONG_AGO, summarise=True),
    )
    for device in Device.objects.all():
        oldest = device.readings.order_by("-time")[KEPT_READINGS].time
        device.readings.filter(time__lte=oldest).delete()

    Receiver.objects.create(name="Shift", address="shift@example.com")
    wave = np.sin(np.arange(256)).tolist()
    plant.send(find_type("shaft"), plant.reading({"rpm": 120, "lower": wave}, "shaft-2"))
    plant.send(find_type("cnc-mill"), plant.reading(plant.OVERSTRAINED, "mill-0"))
    outbox.bundle()
    Action.objects.create(
        device=Device.objects.get(name="mill-1"),
        kind="inspection",
        time=timezone.now() - timedelta(days=1),
        note="Späne im Kühlmittel\n\t\\N",
        cost="1234.56",
    )
    User.objects.create_user("admin", PASSWORD, "admin")
    Token.objects.create(name="panel", role="viewer", digest=Token.digest_of(TOKEN))


def learn(machine_type, frame):
    frame["time"] = [time.isoformat() for time in frame["time"]]
    plant.receive(machine_type, plant.table(*frame.to_dict("records")), plant.Options())
    runner.run_here(TRAINING, machine_type, print)
