from typing import Any

from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.urls import reverse_lazy


class PasswordPage(SuccessMessageMixin[Any], PasswordChangeView):
    template_name = "registration/password.html"
    success_url = reverse_lazy("queue")
    success_message = "Your password is changed, and you are signed out everywhere else."
