import pytest
from django.core.management import call_command

from fleet.jobs import runner
from fleet.models import Job
from fleet.tasks import run_jobs
from fleet.validation.errors import InputError
from scoring.ml.features.history import History
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.training import train_risk
from scoring.ml.training_context import TrainingContext
from tests.plant import HEALTHY, MILL, SAMPLE, simulated_history


@pytest.fixture
def imported(mill_type):
    call_command("import_readings", SAMPLE, "--type", "cnc-mill")
    return mill_type


def active_numbers(machine_type):
    return [version.number for version in machine_type.model_versions.filter(is_active=True)]


def test_held_out_failures_are_mostly_caught(mill_model):
    outcome = Outcome.at(mill_model.risk.bands.stop_at, mill_model.risk.test)
    assert outcome.caught > max(outcome.missed, outcome.false_alarms)


def test_only_the_first_model_becomes_active_by_itself(imported, capsys):
    for options, active in ([], 1), ([], 1), (["--activate"], 3):
        call_command("train", "--type", "cnc-mill", *options)
        assert active_numbers(imported) == [active]
    assert "CNC mill model 2 is stored; the active model stays." in capsys.readouterr().out


def test_a_failed_job_says_why_and_the_active_model_stays(trained_mill_type):
    runner.request("training", trained_mill_type)
    run_jobs()
    assert "no readings" in Job.objects.get(state="failed").message
    assert active_numbers(trained_mill_type) == [1]


def test_a_history_that_cannot_teach_says_what_it_lacks():
    readings, events = simulated_history(devices=1)
    with pytest.raises(InputError, match="needs 10 recorded failures"):
        train_risk(TrainingContext(MILL, History.of(MILL, readings, events[:0])))
    with pytest.raises(InputError, match="100 healthy readings"):
        train_risk(
            TrainingContext(MILL, History.of(MILL, readings[readings["failure"] == 1], events))
        )
    with pytest.raises(InputError, match="constant"):
        train_risk(TrainingContext(MILL, History.of(MILL, readings.assign(**HEALTHY), events)))
