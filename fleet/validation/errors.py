"""Errors whose message is written for the user. Commands, pages and REST show it as it is."""


class InputError(Exception):
    """What was given cannot be used; the message says why and how to mend it."""


class TooLargeError(InputError):
    """The input is past one of the stated limits."""


class ConflictError(InputError):
    """The request was sound, but the state of things no longer allows it."""


def quoted(value: object) -> str:
    """A user's value, short and printable enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
