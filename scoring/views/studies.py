from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from msgspec.structs import asdict

from fleet.access.pages import PageRequest, requires, visible_or_404
from fleet.jobs import runner
from fleet.models import Job, MachineType
from fleet.models.roles import Ability
from scoring.charts.model_report import advantage_chart
from scoring.training.study_job import STUDY, StudyForm, study_of


@require_POST
@requires(Ability.RUN_JOBS)
def start_study(request: PageRequest, key: str) -> HttpResponse:
    machine_type = get_object_or_404(MachineType, key=key)
    form = StudyForm(request.POST)
    if form.is_valid():
        return redirect(
            runner.request(STUDY, machine_type, request.user.actor, **form.cleaned_data)
        )
    for name, errors in form.errors.items():
        messages.error(request, f"{form[name].label}: {errors[0]}")
    return redirect("type-models", key)


@requires(Ability.VIEW_TRAINING)
def study(request: PageRequest, pk: int) -> HttpResponse:
    job = visible_or_404(request, Job, pk=pk, kind=STUDY, state=Job.State.DONE)
    found = study_of(job)
    chart = advantage_chart(found.stability.trials)
    context = {"job": job, "machine_type": job.machine_type, "chart": chart, **asdict(found)}
    return render(request, "scoring/models/study.html", context)
