from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST
from django_htmx.http import HTMX_STOP_POLLING

from fleet import jobs
from fleet.access.pages import PageRequest, requires
from fleet.access.roles import Ability
from fleet.errors import ConflictError
from fleet.models import Job
from fleet.pages import render_live


@requires(Ability.VIEW)
def job_page(request: PageRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    response = render_live(request, "jobs/page.html", "jobs/_job.html", {"job": job})
    if request.htmx and job.is_finished:
        response.status_code = HTMX_STOP_POLLING
    return response


@require_POST
@requires(Ability.RUN_JOBS)
def cancel_job(request: PageRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    try:
        jobs.cancel(job, str(request.user))
    except ConflictError as conflict:
        messages.warning(request, str(conflict))
    return redirect(job)
