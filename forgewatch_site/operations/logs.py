"""Keeps the log readable during an outage, and free of secrets."""

import logging
import re

from django.db import InterfaceError, OperationalError

SECRETS = re.compile(
    r"""(?<=/first-start/)[^/\s]+  # The link that creates the administrator.
      | (?<=/invitation/)[^/\s]+/[^/\s]+  # One that sets a password.
      | (?<=://)[^/\s]+(?=@)       # A user and password in a URL.
      | (?<=\bfw_)[\w-]{40,}       # A token.
    """,
    re.VERBOSE,
)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, OperationalError | InterfaceError):
            # Every request and task fails alike, and no traceback says more than the cause.
            record = logging.makeLogRecord(vars(record) | {"exc_info": None, "exc_text": None})
            text = f"{super().format(record)} (database: {' '.join(str(error).split())})"
        else:
            text = super().format(record)
        return SECRETS.sub("***", text)
