"""Reads the settings that need more than a cast, and says what is wrong with a bad one."""

import os
import re
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


def whole_number(name: str, default: int, most: int, meaning: str) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not (text.isdecimal() and int(text) <= most):
        raise ImproperlyConfigured(f"{name} must be {meaning}.")
    return int(text)


def origin_and_prefix(name: str) -> tuple[str, str]:
    """`https://host/path/` as `https://host` and `/path`. The origin is as a browser sends it."""
    if not (url := os.environ.get(name, "").strip().rstrip("/")):
        return "", ""
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~-]+)*", url, re.ASCII | re.IGNORECASE):
        raise ImproperlyConfigured(
            f"{name} must look like https://plant.example.com or https://example.com/forgewatch."
        )
    parts = urlsplit(url)
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host}", parts.path
