"""The history features of one quantity. Each reads only the same life, within the history."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from fleet.text.wording import duration, time_unit
from scoring.ml.core.arrays import Floats, Ints
from scoring.ml.features.inputs import Change, Feature
from scoring.ml.features.windows import TICK, Windows, latest, means, totals

STEPS = (1, 3, 7, 14, 30, 60)  # In readings.
LONG_HISTORY = 500  # In readings. Past it, the steps are stretched to reach across the history.
BASELINE_READINGS = 30
RESET_SHARE = 0.5  # A counter that falls below this share of its last value has started again.
ROUNDING = 1e-6  # Of a value. Sums of squares cannot tell a smaller deviation from none.

Measured = Iterator[tuple[Feature, Floats]]


@dataclass(frozen=True)
class TrendMeasures:
    windows: Windows
    cadence: timedelta
    history: timedelta

    @cached_property
    def spans(self) -> list[timedelta]:
        """From one reading up to the whole history."""
        length = self.history / self.cadence
        steps: list[float] = [step for step in STEPS if step < length]
        if length > LONG_HISTORY:
            steps = np.geomspace(1, length, len(STEPS) + 1)[:-1].round().tolist()
        return [*(step * self.cadence for step in steps), self.history]

    def of_number(self, source: Feature, x: Floats, *, is_excess: bool) -> Measured:
        """`is_excess` says that `x` is the distance from the norm for the operating point."""
        now, oldest = self.windows.wanted, self.windows.oldest
        what = f"{source.label} above its norm" if is_excess else source.label
        starts = np.array([self._start(span) for span in self.spans])
        earlier_starts = np.array([self._start(2 * span) for span in self.spans[:-1]], dtype=int)
        levels = means(x, starts, np.broadcast_to(now, starts.shape))
        for span, level in zip(self.spans, levels, strict=True):
            label = (
                what
                if span == self.cadence < self.history
                else f"mean {what} over {duration(span)}"
            )
            yield _of(source, f"mean {span}", label), level

        def change(level: Floats, earlier: Floats) -> Floats:
            return np.where(np.isnan(earlier), 0 * level, level - earlier)

        for span, level, first, stop in zip(
            self.spans, levels, earlier_starts, starts, strict=False
        ):
            # After a gap, the last reading before it stands in for the span that is empty.
            first = np.maximum(np.minimum(first, stop - 1), oldest)
            ends_at = None if is_excess else f"{source.name} mean {span}"
            story = Change(source.label, ends_at, span)
            yield (
                _of(source, f"change {span}", f"change in {what} over {duration(span)}", story),
                change(level, means(x, first, stop - 1)),
            )

        mean, within = levels[-1], f"over {duration(self.history)}"
        deviation = np.sqrt(np.maximum(means(x**2, oldest, now) - mean**2, 0))
        deviation[deviation < ROUNDING * np.abs(mean)] = 0
        yield _of(source, "deviation", f"deviation of {source.label} {within}"), deviation
        z_score = (x[now] - mean) / np.where(deviation > 0, deviation, np.inf)
        yield _of(source, "z-score", f"z-score of {source.label} {within}", unit=""), z_score

        recent = min(2, len(self.spans) - 1)
        baseline_end = np.minimum(oldest + BASELINE_READINGS - 1, (oldest + now) // 2)
        ends_at = None if is_excess else f"{source.name} mean {self.spans[recent]}"
        story = Change(source.label, ends_at, None)
        yield (
            _of(source, "drift", f"drift of {source.label} from its baseline", story),
            change(levels[recent], means(x, oldest, baseline_end)),
        )

    def of_counter(self, source: Feature, x: Floats) -> Measured:
        now, known = self.windows.wanted, ~np.isnan(x)
        carried = np.append(x, np.nan)[latest(known)]
        before, size = np.append(np.nan, carried)[: len(x)], np.log1p(np.maximum(carried, 0))
        step = np.where(x < RESET_SHARE * before, x, x - before)
        step = np.nan_to_num(np.maximum(step, 0))
        # The first value in the history is where counting starts: what came before it is unseen.
        places = np.append(np.flatnonzero(known), len(x))
        first = places[places.searchsorted(self.windows.oldest)] + 1
        for span in self.spans:
            start = first if span == self.history else np.maximum(self._start(span), first)
            label = f"rise of {source.label} in {duration(span)}"
            story = Change(source.label, source.name, span)
            yield _of(source, f"rise {span}", label, story, alarming=1), totals(step, start, now)
            # On a log scale, first errors stand out from more of the same, and a fall shows too.
            then = np.clip(start, None, now + 1) - 1
            growth = np.where(first <= now + 1, size[now] - size[then], np.nan)
            label = f"log growth of {source.label} in {duration(span)}"
            yield _of(source, f"growth {span}", label, unit="", alarming=1), growth
        label = f"number of rises of {source.label} in {duration(self.history)}"
        yield _of(source, "rises", label, unit="", alarming=1), totals(1.0 * (step > 0), first, now)
        unit, length = time_unit(self.cadence)
        last_rise = latest(step > 0)[now]
        quiet = np.where(
            last_rise >= first, self.windows.since(last_rise, length), self.history / length
        )
        label = f"time since {source.label} last rose"
        yield _of(source, "quiet", label, unit=unit, alarming=-1), quiet

    def of_load(self, source: Feature, x: Floats) -> Measured:
        label = f"mean {source.label} over {duration(self.history)}"
        yield _of(source, "mean", label), means(x, self.windows.oldest, self.windows.wanted)

    def of_gaps(self) -> Measured:
        now, oldest = self.windows.wanted, self.windows.oldest
        unit, length = time_unit(self.cadence)
        waits = np.diff(self.windows.ticks, prepend=0) / (length // TICK)
        usual = self.cadence / length
        for name, label, values in (
            (
                "last gap",
                "time since the reading before",
                np.where(now > oldest, waits[now], usual),
            ),
            (
                "longest gap",
                f"longest gap in {duration(self.history)}",
                np.maximum(totals(waits, oldest + 1, now, np.maximum), usual),
            ),
            ("time on record", "time on record", self.windows.since(oldest, length)),
        ):
            yield Feature(name, label, unit, (), follows="the gaps"), values

    def reaches(self) -> dict[timedelta, Floats]:
        """For each span, the seconds back to the reading that it compares with. Gaps add to it."""
        windows = self.windows
        rows = {span: np.maximum(self._start(span) - 1, windows.oldest) for span in self.spans}
        return {span: windows.since(row, timedelta(seconds=1)) for span, row in rows.items()}

    def _start(self, span: timedelta) -> Ints:
        """Half a step short, so that a reading's jitter does not decide whether it is inside."""
        return self.windows.start(span if span >= self.history else span - self.cadence / 2)


def _of(
    source: Feature,
    measure: str,
    label: str,
    change: Change | None = None,
    *,
    unit: str | None = None,
    alarming: int = 0,
) -> Feature:
    return Feature(
        f"{source.name} {measure}",
        label,
        source.unit if unit is None else unit,
        source.channels,
        follows=source.name,
        change=change,
        alarming=alarming,
    )
