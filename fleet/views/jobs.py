from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST
from django_htmx.http import HTMX_STOP_POLLING

from fleet.access.pages import PageRequest, requires
from fleet.jobs import runner
from fleet.models import Job
from fleet.models.roles import Ability
from fleet.views.responses import render_live, saying


@requires(Ability.VIEW)
def job_page(request: PageRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    response = render_live(request, "fleet/jobs/page.html", "fleet/jobs/_job.html", {"job": job})
    if request.htmx and job.is_finished:
        response.status_code = HTMX_STOP_POLLING
    return response


@require_POST
@requires(Ability.RUN_JOBS)
def cancel_job(request: PageRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    with saying(request):
        runner.cancel(job, str(request.user))
    return redirect(job)
