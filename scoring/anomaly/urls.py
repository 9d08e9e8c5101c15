from django.urls import path

from scoring.anomaly.views import analysis, audit, condition

pages = [
    path("devices/<int:pk>/condition/", condition.condition_page, name="device-condition"),
    path("types/<slug:key>/audit/", audit.audit_page, name="audit"),
    path("types/<slug:key>/audit/rule/", audit.choose_rule, name="choose-rule"),
    path("types/<slug:key>/audit/detector/", audit.choose_detector, name="choose-detector"),
    path("types/<slug:key>/analyse/", analysis.analysis_page, name="analyse"),
]
