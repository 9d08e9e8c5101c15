import pytest
from django.utils import timezone

from fleet.jobs import runner
from fleet.models import Job
from fleet.validation.errors import InputError
from tests.plant import actor

pytestmark = pytest.mark.django_db


def count(job, progress):
    if job.parameters.get("cancel"):
        runner.cancel(job, actor("planner"))
    progress(0.5, "Halfway")
    if job.parameters.get("fail"):
        raise InputError("There is nothing to count.")
    return runner.Done("Counted.", {"total": 3})


runner.register("counting", count)


def ending():
    runner.run_waiting()
    return Job.objects.values_list("state", "message").get()


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, ("done", "Counted.")),
        ({"fail": True}, ("failed", "There is nothing to count.")),
        ({"cancel": True}, ("cancelled", "Cancelled by planner.")),
    ],
)
def test_a_job_asked_for_twice_runs_once_and_says_how_it_ended(parameters, expected):
    for _ in range(2):
        runner.request("counting", None, **parameters)
    assert ending() == expected


@pytest.mark.parametrize(
    ("attempts", "lease", "state"),
    [(1, 1, "running"), (1, 0, "done"), (runner.MAX_ATTEMPTS, 0, "failed")],
)
def test_a_dead_workers_job_is_run_again_but_not_for_ever(attempts, lease, state):
    until = timezone.now() + lease * runner.LEASE_TIME
    Job.objects.create(kind="counting", state="running", attempts=attempts, leased_until=until)
    assert ending()[0] == state


def test_a_job_is_cancelled_once_from_its_page_or_by_rest(api, signed_in):
    job = runner.request("counting", None)
    url = f"/api/v1/jobs/{job.pk}/cancel/"
    assert api("lead").post(url).status_code == 403
    assert "Cancelled by" in signed_in("planner").post(f"/jobs/{job.pk}/cancel/", follow=True).text
    assert api("planner").post(url).status_code == 409


@pytest.mark.parametrize(("then", "now"), [("", "/new"), ("/old", "/new"), ("/old", "")])
def test_a_results_link_follows_the_url_prefix(settings, then, now):
    runner.register("linking", lambda *_: runner.Done("Done.", {}, f"{then}/models/1/"))
    settings.URL_PREFIX = then
    runner.run_here("linking", None, print)
    settings.URL_PREFIX = now
    assert Job.objects.get().result_url == f"{now}/models/1/"
