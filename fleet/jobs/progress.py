"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[float, str], None]  # The share that is done, and what comes next.


def silently(share: float, step: str) -> None:
    """A Progress for callers who want none."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """For a step that reports on itself from 0 to 1."""
    return lambda share, step: progress(start + share * (end - start), step)
