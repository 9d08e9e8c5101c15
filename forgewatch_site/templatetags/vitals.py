from django import template

from forgewatch_site.operations.vitals import Vitals

register = template.Library()


@register.simple_tag
def troubles() -> list[str]:
    return Vitals.now().troubles
