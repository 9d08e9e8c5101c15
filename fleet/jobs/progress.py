"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[float, str], None]  # The share that is done, and what comes next.


def silently(share: float, step: str) -> None:
    """A Progress for callers who want none."""
