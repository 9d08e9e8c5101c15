"""A model version's report in a few plain lines."""

from scoring.models import ModelVersion


def summarise(version: ModelVersion) -> list[str]:
    report = version.report
    bands, test = report["bands"], report["test"]
    outcome = test["at_stop"]
    failures = outcome["caught"] + outcome["missed"]
    promise = (
        "There are too few failures to promise a miss rate."
        if bands["promised_miss_rate"] is None
        else f"At most {bands['promised_miss_rate']:.0%} of failures should get clear."
    )
    return [
        f"Trained on {report['readings']:,} readings with {report['failures']:,} failures.",
        f"Stop from a risk of {bands['stop_at']:.1%}; clear below {bands['clear_below']:.2%}.",
        promise,
        f"Of {failures:,} held-out failures, {outcome['caught']:,} got stop and "
        f"{test['failures_cleared']:,} got clear, with {outcome['false_alarms']:,} false stops.",
        *report["notes"],
    ]
