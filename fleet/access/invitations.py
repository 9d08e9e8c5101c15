"""A link with which a person sets their own password. It is also the way back from a lost one."""

import logging
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.core.mail import send_mail
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from fleet.models import User
from fleet.validation.errors import ConflictError

logger = logging.getLogger(__name__)


class Invitation(NamedTuple):
    link: str
    emailed: bool


def invite(person: User, request: HttpRequest) -> Invitation:
    if not person.is_local:
        raise ConflictError(f"{person} uses single sign-on, and needs no password.")
    if not person.is_active:
        raise ConflictError(f"{person} may not sign in. Change that first.")
    who = urlsafe_base64_encode(str(person.pk).encode())
    path = reverse("invitation", args=[who, default_token_generator.make_token(person)])
    if not settings.PUBLIC_URL:  # The request names the host, so this goes only to its sender.
        return Invitation(request.build_absolute_uri(path), emailed=False)
    link = settings.PUBLIC_URL + path
    return Invitation(link, emailed=_email(person, link))


def _email(person: User, link: str) -> bool:
    if not (person.email and settings.EMAIL_HOST):
        return False
    text = render_to_string("registration/invitation.txt", {"person": person, "link": link})
    try:
        send_mail("Set your forgewatch password", text, None, [person.email])
    except OSError as error:
        logger.warning("The invitation to %s was not sent: %s", person, error)
        return False
    return True
