"""The set-up pages for people and tokens."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserChangeForm
from django.http import HttpRequest

from fleet.access.people import keep_an_administrator
from fleet.models import Token, User


class PersonForm(UserChangeForm[User]):
    def clean(self) -> None:
        given = self.cleaned_data
        keep_an_administrator(self.instance, given.get("role", ""), given.get("is_active", False))
        super().clean()


class PersonAdmin(UserAdmin[Any]):
    form = PersonForm
    fieldsets = [(None, {"fields": ["username", "password", "role", "is_active"]})]
    add_fieldsets = [(None, {"fields": ["username", "role", "password1", "password2"]})]
    list_display = ["username", "role", "is_active", "last_login"]
    list_filter = ["role", "is_active"]
    search_fields = ["username"]
    filter_horizontal = []

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False  # People are kept out instead, so that their past work stays theirs.


class TokenAdmin(admin.ModelAdmin[Token]):
    fields = ["name", "role", "expires_at"]
    list_display = ["name", "role", "created_at", "expires_at"]

    def save_model(
        self, request: HttpRequest, obj: Token, form: forms.ModelForm[Token], change: bool
    ) -> None:
        if not change:
            messages.warning(request, f"Copy the token now; it is shown once: {obj.new_secret()}")
        obj.save()
