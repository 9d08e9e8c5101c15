"""An anomaly head in a few plain lines."""

from fleet.definitions import Definition
from scoring.ml.anomaly.head import AnomalyHead
from scoring.ml.anomaly.report import AnomalyReport


def anomaly_lines(head: AnomalyHead, report: AnomalyReport, definition: Definition) -> list[str]:
    choice, own = head.choice, report.own_baselines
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
