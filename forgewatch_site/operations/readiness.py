from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse

from fleet.models import MachineType


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    """Ready to take readings. Without a database this is a 503, as every other URL is."""
    MachineType.objects.exists()
    return JsonResponse({"status": "ok"})
