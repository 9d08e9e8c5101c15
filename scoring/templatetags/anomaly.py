from django import template

from scoring.charts.anomaly import distribution

register = template.Library()
register.filter("healthy_scores", distribution)
