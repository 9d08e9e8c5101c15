"""What was counted, and the figures that follow from it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any


@dataclass
class Tally:
    """One machine's period, or the sum of several."""

    name: str = ""
    device_id: int | None = None
    counts: Counter[str] = field(default_factory=Counter)
    sums: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    hours: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        for name, value in other.sums.items():
            self.sums[name] += value
        for name, values in other.hours.items():
            self.hours[name] += values

    @property
    def failures(self) -> int:
        return sum(self.counts[name] for name in ("caught", "missed", "unwatched"))

    @property
    def figures(self) -> dict[str, Any]:
        # A machine that never sent a reading has no known hours, so MTBF leaves it out.
        running, observed = max(self.sums["running"], 0), self.counts["observed_failures"]
        warning, waits, repairs = (self.hours[name] for name in ("warning", "waiting", "repair"))
        counted = "caught", "missed", "unwatched", "averted", "alerts", "false_alerts", "unjudged"
        return {
            "failures": self.failures,
            **{name: self.counts[name] for name in counted},
            "warning_hours": round(median(warning), 2) if warning else None,
            "minutes_to_acknowledge": round(60 * median(waits), 1) if waits else None,
            "mtbf_hours": round(running / observed, 1) if observed and running else None,
            "mttr_hours": round(fmean(repairs), 2) if repairs else None,
            "downtime_hours": round(self.sums["downtime"], 2),
            "avoided_cost": round(self.sums["avoided"], 2),
            "work_cost": round(self.sums["spent"], 2),
            "savings": round(self.sums["avoided"] - self.sums["spent"], 2),
        }
