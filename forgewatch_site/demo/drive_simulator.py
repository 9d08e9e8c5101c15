"""A simulated disk drive. Most show errors before they fail, some do not, and some recover."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from random import Random
from typing import NamedTuple

TYPE_KEY = "drive"
CADENCE = timedelta(days=1)
MEAN_LIFE_DAYS = 160  # Far shorter than a real drive's, so that a small fleet has failures.
SUDDEN_SHARE = 0.2
SCARE_CHANCE = 0.002  # A day's, of errors that lead to nothing.


class Day(NamedTuple):
    counts: dict[str, int]
    days_left: int
    is_failing: bool  # Its errors are those that will end it.

    def reading(self, device: str, time: datetime) -> dict[str, object]:
        failure = int(self.days_left == 0)
        return {"device": device, "time": time.isoformat(), **self.counts, "failure": failure}


def life(bay: str, number: int) -> list[Day]:
    """Every day of the drive that is the `number`th in its bay. It fails on the last."""
    random = Random(f"{bay} {number}")  # noqa: S311
    length = 20 + int(random.expovariate(1 / (MEAN_LIFE_DAYS - 20)))
    notice = 0 if random.random() < SUDDEN_SHARE else random.randint(3, 12)
    remapped = unreadable = pending = 0
    knocks, timeouts = (random.choice([0, 0, 0, random.randint(1, 9)]) for _ in range(2))
    starts, seconds = random.randint(3, 20), 0
    days = []
    for days_left in reversed(range(length)):
        is_failing = days_left < notice
        if random.random() < (0.75 if is_failing else SCARE_CHANCE):
            burst = 1 + random.expovariate(1 / (8 if is_failing else 2))
            remapped += 8 * int(burst * random.random())
            unreadable += int(burst * random.random())
            pending += 8 * (random.random() < 0.3)
        elif random.random() < 0.1:
            remapped, pending = remapped + pending, 0
        starts += random.random() < 0.01
        knocks += random.random() < 0.002
        seconds += random.randint(500, 1_500)
        noise = random.randrange(244_000_000)
        values = noise, remapped, knocks, unreadable, starts, seconds, pending, pending, timeouts
        counts = {f"attribute{place}": value for place, value in enumerate(values, 1)}
        days.append(Day(counts, days_left, is_failing))
    return days


def run(bay: str) -> Iterator[Day]:
    """A bay's days without end: each drive that fails is replaced by the next."""
    for number in count():
        yield from life(bay, number)
