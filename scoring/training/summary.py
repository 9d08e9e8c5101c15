"""A model in a few plain lines."""

from django.template.defaultfilters import pluralize

from scoring.ml.anomaly.head import Choice
from scoring.ml.anomaly.report import AnomalyReport
from scoring.ml.model import Model
from scoring.ml.report import Report
from scoring.ml.risk.costs import Outcome
from scoring.ml.risk.head import Bands, RiskHead


def summarise(model: Model, report: Report) -> list[str]:
    lines = [f"Trained on {report.readings:,} readings."]
    if model.risk:
        features = model.features
        lines += [
            f"Limit: {limit.title(features)}; {limit.failed:,} of {limit.rows:,} failed."
            for limit in model.risk.model.limits
        ]
        lines += [promise(model.risk.bands), _observed(model.risk)]
    if model.anomaly and report.anomaly:
        lines += _anomaly(model.anomaly.choice, report.anomaly)
    return [*lines, *report.notes]


def promise(bands: Bands) -> str:
    sample = f"{bands.calibration_failures:,} calibration failures"
    if bands.promised_miss_rate is None:
        return f"With only {sample}, no miss rate is promised."
    rate = (
        f"at most {bands.promised_miss_rate:.0%} of failures should get clear, going by {sample}."
    )
    return (
        f"Within the review budget, {rate}" if bands.basis == "review budget" else rate.capitalize()
    )


def _observed(head: RiskHead) -> str:
    stop, unclear = (
        Outcome.at(cut, head.test) for cut in (head.bands.stop_at, head.bands.clear_below)
    )
    return (
        f"Of {stop.failures:,} held-out failures, {stop.caught:,} got stop and "
        f"{unclear.missed:,} got clear, with {stop.false_alarms:,} "
        f"false stop{pluralize(stop.false_alarms)}."
    )


def _anomaly(choice: Choice, report: AnomalyReport) -> list[str]:
    own = report.own_baselines
    lines = [
        f"Anomaly detector: {choice.detector.label}, from {report.readings:,} healthy readings; "
        f"{own:,} {'device has its' if own == 1 else 'devices have their'} own baseline.",
        f"Threshold: {choice.rule.label.lower()}, flagging {100 * choice.rate:g}% when healthy.",
    ]
    caveats = {
        "Constant or empty, so not judged": report.not_judged,
        "Allowed to drift": report.drifting,
    }
    return lines + [f"{text}: {', '.join(names)}." for text, names in caveats.items() if names]
