from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from fleet import jobs
from fleet.access.pages import PageRequest, requires
from fleet.access.roles import Ability
from fleet.models import Job, MachineType
from scoring.report_charts import advantage_chart
from scoring.studies import STUDY, StudyForm


@require_POST
@requires(Ability.RUN_JOBS)
def start_study(request: PageRequest, key: str) -> HttpResponse:
    machine_type = get_object_or_404(MachineType, key=key)
    form = StudyForm(request.POST)
    if form.is_valid():
        return redirect(jobs.request(STUDY, machine_type, str(request.user), **form.cleaned_data))
    for name, errors in form.errors.items():
        messages.error(request, f"{form[name].label}: {errors[0]}")
    return redirect("type-models", key)


@requires(Ability.VIEW)
def study(request: PageRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk, kind=STUDY, state=Job.State.DONE)
    chart = advantage_chart(job.result["stability"]["trials"])
    context = {"job": job, "machine_type": job.machine_type, "chart": chart, **job.result}
    return render(request, "models/study.html", context)
