"""Where a person turns two-factor codes on and off."""

from typing import Any

import pyotp
from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache

from fleet.access import two_factor
from fleet.access.pages import PageRequest
from fleet.models import User
from fleet.validation.errors import InputError
from fleet.views.responses import form_page, posted
from forgewatch_site.accounts.sign_in import CodeForm

OFFERED = "offered_two_factor_secret"


class PasswordForm(forms.Form):
    """Whoever finds a screen unlocked must not be able to change this."""

    password = forms.CharField(
        label="Your password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    def __init__(self, person: User, *args: Any) -> None:
        super().__init__(*args)
        self.person = person

    def clean_password(self) -> None:
        if not self.person.check_password(self.cleaned_data["password"]):
            raise forms.ValidationError("This is not your password.")


class TurnOnForm(PasswordForm, CodeForm):
    pass


@never_cache
def two_factor_page(request: PageRequest) -> HttpResponse:
    if not request.user.is_local:
        messages.info(request, "You use single sign-on, which has its own second factor.")
        return redirect("queue")
    return _turn_off(request) if request.user.has_two_factor else _turn_on(request)


def _turn_on(request: PageRequest) -> HttpResponse:
    import segno  # Few ever open this page.

    person, secret = request.user, request.session.setdefault(OFFERED, pyotp.random_base32())

    def save(code: str, password: None) -> HttpResponse:
        if not (step := two_factor.step_of(code, secret)):
            raise InputError("This code is wrong. Check the time on your phone, and try the next.")
        two_factor.turn_on(person, request.session.pop(OFFERED), step)
        messages.success(request, "From now on, you sign in with a code too.")
        return redirect("queue")

    address = pyotp.TOTP(secret).provisioning_uri(person.username, issuer_name="forgewatch")
    return form_page(
        request,
        TurnOnForm(person, posted(request)),
        save,
        "registration/two_factor.html",
        title="Turn on two-factor codes",
        secret=secret,
        picture=segno.make_qr(address).svg_data_uri(scale=4, light="white"),
        button="Turn on",
        back=reverse("queue"),
    )


def _turn_off(request: PageRequest) -> HttpResponse:
    def save(password: None) -> HttpResponse:
        two_factor.turn_off(request.user)
        messages.success(request, "You now sign in without a code.")
        return redirect("queue")

    return form_page(
        request,
        PasswordForm(request.user, posted(request)),
        save,
        title="Two-factor codes are on",
        intro="To move to a new phone, turn them off and on again.",
        button="Turn off",
        back=reverse("queue"),
    )
