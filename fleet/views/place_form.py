from typing import Any

from django import forms

from fleet.assets import places
from fleet.models import Actor, Area, Line, Site
from fleet.models.places import Place
from fleet.validation.errors import InputError


def place_names(model: type[Place], actor: Actor) -> list[str]:
    """Lines of one name at several sites are listed once."""
    return list(dict(model.objects.visible_to(actor).values_list("key", "name")).values())


class LocatedForm(forms.ModelForm[Any]):
    """Picks a site and a line by name, and finds them as REST does."""

    empty_label = "All"

    def __init__(self, *args: Any, actor: Actor, **options: Any) -> None:
        super().__init__(*args, **options)
        self.actor, area = actor, self.instance.area
        known = place_names(Site, actor), place_names(Line, actor)
        for name, offered, chosen in zip(Area._fields, known, area, strict=True):
            names = dict.fromkeys(filter(None, [*offered, chosen]))
            choices = [("", self.empty_label), *zip(names, names, strict=True)]
            self.fields[name], self.initial[name] = (
                forms.ChoiceField(choices=choices, required=False),
                chosen,
            )

    def clean(self) -> None:
        super().clean()
        area = Area(*(self.cleaned_data.pop(name, "") for name in Area._fields))
        try:
            self.cleaned_data["site"], self.cleaned_data["line"] = places.find(area, self.actor)
        except InputError as error:
            self.add_error("line", str(error))
