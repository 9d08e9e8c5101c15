from http import HTTPStatus

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, JsonResponse

from fleet.models import MachineType


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        MachineType.objects.exists()
    except Error:
        return JsonResponse({"status": "no database"}, status=HTTPStatus.SERVICE_UNAVAILABLE)
    return JsonResponse({"status": "ok"})
