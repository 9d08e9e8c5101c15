"""The one-time link that creates the first administrator."""

from datetime import timedelta

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import BaseUserCreationForm
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from fleet.models import User
from fleet.models.roles import Role

VALID_FOR = timedelta(days=1)


class AdministratorForm(BaseUserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]


def is_pending() -> bool:
    return not User.objects.local().exists()


def path() -> str:
    return reverse("first-start", args=[_signer().sign("admin")])


@login_not_required
def create_administrator(request: HttpRequest, token: str) -> HttpResponse:
    if not (is_pending() and _is_genuine(token)):
        return render(request, "registration/link_spent.html", status=404)
    form = AdministratorForm(request.POST or None, instance=User(role=Role.ADMIN))
    if form.is_valid():
        login(request, form.save(), backend="django.contrib.auth.backends.ModelBackend")
        return redirect("queue")
    return render(request, "registration/first_start.html", {"form": form})


def _is_genuine(token: str) -> bool:
    try:
        _signer().unsign(token, max_age=VALID_FOR)
    except signing.BadSignature:
        return False
    return True


def _signer() -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=__name__, sep=".")
