from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from fleet.access.pages import PageRequest, requires
from fleet.access.roles import Ability
from fleet.models import Job
from scoring import registry, report_charts
from scoring.drift import profile_channels
from scoring.metrics import risk_metrics
from scoring.ml.forecaster import Forecaster
from scoring.ml.model import Model
from scoring.models import ModelVersion
from scoring.studies import STUDY

SHOWN_TERMS = 24


@requires(Ability.VIEW)
def report(request: PageRequest, pk: int) -> HttpResponse:
    version = get_object_or_404(ModelVersion.objects.select_related("machine_type"), pk=pk)
    model = registry.load(version)
    context = {
        "version": version,
        "machine_type": version.machine_type,
        "model": model,
        "report": version.report,
    }
    if model.forecaster:
        context |= _risk_context(version, model, model.forecaster)
    return render(request, "models/report.html", context)


def _risk_context(version: ModelVersion, model: Model, forecaster: Forecaster) -> dict[str, Any]:
    found, head = version.report["forecaster"], forecaster.risk
    features = forecaster.features(model.definition)
    weighed = zip(head.model.additive.terms, found["importance"], strict=True)
    terms = sorted(weighed, key=lambda pair: -pair[1])[:SHOWN_TERMS]
    charts = report_charts.quality_charts(found["quality"]) if found["quality"] else []
    charts.append(report_charts.saving_chart(head, model.definition.costs))
    if found["life"] and found["life"].get("survival"):
        charts.append(
            report_charts.survival_chart(found["life"]["survival"], model.definition.life_unit)
        )
    study = version.machine_type.jobs.filter(kind=STUDY, state=Job.State.DONE).last()
    if study:
        charts.append(report_charts.advantage_chart(study.result["stability"]["trials"]))
    return {
        "found": found,
        "metrics": risk_metrics(version),
        "charts": charts,
        "study": study,
        "balance": [
            ("Healthy readings", found["healthy_readings"]),
            ("Failures", found["failures"]),
        ],
        "modes": sorted(found["failure_modes"].items(), key=lambda pair: -pair[1]),
        "bands": report_charts.band_counts(head),
        "importance": [(report_charts.term_title(t, features), round(w, 2)) for t, w in terms[:10]],
        "shapes": [report_charts.shape_chart(term, features) for term, _ in terms],
        "channels": profile_channels(version.machine_type, model),
    }
