from django.http import Http404
from django.shortcuts import get_object_or_404

from scoring.ml.model import Model
from scoring.ml.risk.head import RiskHead
from scoring.models import ModelVersion
from scoring.pipeline import registry


def active_risk_version(key: str) -> ModelVersion:
    version = get_object_or_404(ModelVersion, machine_type__key=key, is_active=True)
    risk_head(registry.load(version))
    return version


def risk_head(model: Model) -> RiskHead:
    if model.risk is None:
        raise Http404
    return model.risk
