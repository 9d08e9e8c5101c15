from django import template

from scoring.anomaly.charts import distribution

register = template.Library()
register.filter("healthy_scores", distribution)
