from django import template

from scoring.charts.anomaly import distribution
from scoring.ml.anomaly.false_alerts import false_alerts_a_month, in_words
from scoring.ml.model import Model

register = template.Library()
register.filter("healthy_scores", distribution)


@register.filter
def false_alerts(model: Model) -> str:
    if not (head := model.anomaly):
        return ""
    return in_words(false_alerts_a_month(head.calibration, head.threshold.rate, model.definition))
