"""A model version's figures, for pages, downloads and REST."""

from typing import Any

import msgspec

from scoring import registry
from scoring.ml.risk.costs import Outcome
from scoring.models import ModelVersion
from scoring.summary import promise


def risk_metrics(version: ModelVersion) -> dict[str, Any] | None:
    """On its held-out readings. None for a model that is damaged or has no risk head."""
    model = registry.load_if_sound(version)
    if not (model and model.forecaster):
        return None
    head, features = model.forecaster.risk, model.forecaster.features(model.definition)
    quality = version.report["forecaster"]["quality"] or {}
    stop, unclear = (
        Outcome.at(cut, head.test) for cut in (head.bands.stop_at, head.bands.clear_below)
    )
    return {
        **{name: quality.get(name) for name in ("average_precision", "auc", "brier")},
        **msgspec.to_builtins(head.bands),
        **msgspec.to_builtins(stop),
        "promise": promise(head.bands),
        "readings": len(head.test.risk),
        "failures": stop.failures,
        "failures_cleared": unclear.missed,
        "observed_miss_rate": unclear.missed / stop.failures if stop.failures else None,
        "saving": stop.saving(model.definition.costs),
        "costs": msgspec.to_builtins(model.definition.costs),
        "policy": msgspec.to_builtins(model.definition.policy),
        "limits": [
            {
                "title": limit.title(features),
                "rows": limit.rows,
                "failed": limit.failed,
                "held_out_rows": limit.held_out_rows,
                "held_out_failed": limit.held_out_failed,
            }
            for limit in head.model.limits
        ],
    }
