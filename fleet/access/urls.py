from typing import Any

from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.urls import path, reverse_lazy
from rest_framework.routers import SimpleRouter

from fleet.access.api import PasswordView, PersonViewSet, TokenViewSet


class PasswordPage(SuccessMessageMixin[Any], PasswordChangeView):
    template_name = "registration/password.html"
    success_url = reverse_lazy("queue")
    success_message = "Your password is changed, and you are signed out everywhere else."


pages = [path("password/", PasswordPage.as_view(), name="password")]

router = SimpleRouter()
router.register("people", PersonViewSet)
router.register("tokens", TokenViewSet)
api = [path("password/", PasswordView.as_view(), name="password"), *router.urls]
