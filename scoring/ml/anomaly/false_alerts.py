"""How many false alerts a threshold should cost a healthy machine."""

from datetime import timedelta

from fleet.definitions import Definition
from scoring.ml.anomaly.thresholds import Calibration, spell_length

MONTH = timedelta(days=30)
FEWEST_FLAGS = 25  # Fewer would not show how long a spell of them lasts.


def false_alerts_a_month(calibration: Calibration, rate: float, definition: Definition) -> float:
    """If it runs all month. Flags come in spells, and those within a type's patience are one."""
    share = min(max(rate, FEWEST_FLAGS / len(calibration.scores)), 0.5)
    spells = rate / spell_length(calibration.scores, share) * (MONTH / definition.cadence)
    return spells / (1 + spells * (definition.late_after / MONTH))


def in_words(alerts: float) -> str:
    if alerts < 0.5:
        return f"1 false alert for each machine in {1 / alerts:,.0f} months"
    count = max(1, round(alerts))
    return f"{count:,} false alert{'s' * (count > 1)} for each machine and month"
