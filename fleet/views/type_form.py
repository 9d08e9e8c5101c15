from typing import Any

from django import forms

from fleet.assets.machine_types import checked_definition
from fleet.models import MachineType
from fleet.validation.errors import InputError
from fleet.views.seen_form import SeenForm, seen_field


class MachineTypeForm(SeenForm, forms.ModelForm[MachineType]):
    seen = seen_field()  # The admin shows only fields that are declared.

    class Meta:
        model = MachineType
        fields = ["source"]
        widgets = {"source": forms.Textarea({"rows": 30, "cols": 100, "spellcheck": "false"})}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.pk:
            self.watch(self.instance, {"source": "source"})

    def clean_source(self) -> str:
        source: str = self.cleaned_data["source"]
        try:
            key = checked_definition(source).key
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
        if self.instance.pk and key != self.instance.key:
            raise forms.ValidationError("The key cannot change: gateways send to it.")
        if not self.instance.pk and MachineType.objects.filter(key=key).exists():
            raise forms.ValidationError(
                f"The type {key} exists already. Edit that one, or choose another key."
            )
        self.instance.key = key
        return source
