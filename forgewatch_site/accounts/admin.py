"""The set-up pages for people and tokens."""

from copy import deepcopy
from datetime import datetime
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import AdminPasswordChangeForm, BaseUserCreationForm, UserChangeForm
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from fleet.access import invitations, sites, two_factor
from fleet.access.people import check_expiry, keep_an_administrator
from fleet.access.rest import actor_of
from fleet.models import Site, Token, User
from fleet.models.accounts import Account
from fleet.models.visibility import site_ids
from fleet.validation.errors import InputError


class AccountForm(forms.ModelForm[Any]):
    sites = forms.ModelMultipleChoiceField(
        Site.objects.none(),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        label="Only these sites",
        help_text="With none ticked, the whole plant.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.pk:
            self.initial["sites"] = sorted(site_ids(self.instance.actor))

    def clean(self) -> None:
        super().clean()
        try:
            sites.check_role(self.cleaned_data.get("role", ""), self.cleaned_data.get("sites", []))
        except InputError as error:
            self.add_error("sites", str(error))


class AccountAdmin(admin.ModelAdmin[Any]):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related("actor__site_limits__site")

    def get_form(self, request: HttpRequest, *args: Any, **options: Any) -> Any:
        form: Any = super().get_form(request, *args, **options)  # A class of its own.
        picker = form.base_fields["sites"] = deepcopy(form.base_fields["sites"])
        picker.queryset = Site.objects.visible_to(actor_of(request))
        return form

    @admin.display(description="Sites")
    def site_list(self, account: Account) -> str:
        return ", ".join(account.site_names) or "All"

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if "sites" in form.changed_data:
            sites.limit(form.instance, form.cleaned_data["sites"])


class NewPersonForm(AccountForm, BaseUserCreationForm[User]):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["password1"].required = self.fields["password2"].required = False
        self.fields["password1"].help_text = "Leave it empty for an invitation link."

    def clean(self) -> None:
        super().clean()
        if bool(self.data.get("password1")) != bool(self.data.get("password2")):
            self.add_error("password2", "Give the password twice, or not at all.")
        self.cleaned_data["password1"] = self.cleaned_data.get("password1") or None


class PersonForm(AccountForm, UserChangeForm[User]):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not self.instance.is_local:
            for name in self.fields.keys() & {"email", "role", "sites"}:
                self.fields[name].disabled = True
                self.fields[name].help_text = "Single sign-on sets this at each sign-in."

    def clean(self) -> None:
        given = self.cleaned_data
        keep_an_administrator(self.instance, given.get("role", ""), given.get("is_active", False))
        super().clean()


class PasswordForm(AdminPasswordChangeForm):  # type: ignore[type-arg]
    """It can also take a password away."""

    def clean(self) -> None:
        super().clean()
        keeps_one = self.cleaned_data["set_usable_password"]
        try:
            keep_an_administrator(self.user, self.user.role, keeps_one)
        except forms.ValidationError as error:
            self.add_error("usable_password", error)  # The page shows only a field's errors.


class PersonAdmin(AccountAdmin, UserAdmin[Any]):
    form, add_form, change_password_form = PersonForm, NewPersonForm, PasswordForm
    add_fieldsets = [
        (None, {"fields": ["username", "email", "role", "sites", "password1", "password2"]})
    ]
    list_display = ["username", "email", "role", "site_list", "sign_in", "is_active", "last_login"]
    list_filter = ["role", "is_active"]
    search_fields = ["username", "email"]
    filter_horizontal = []
    actions = ["invite", "turn_off_two_factor"]

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return self.add_fieldsets
        password = ["password"] if obj.is_local else []
        return [(None, {"fields": ["username", "email", *password, "role", "sites", "is_active"]})]

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False  # People are kept out instead, so that their past work stays theirs.

    @admin.display(description="Signs in with")
    def sign_in(self, person: User) -> str:
        if not person.is_local:
            return "Single sign-on"
        if not person.has_usable_password():
            return "No password yet"
        return "Password and code" if person.has_two_factor else "Password"

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.save()
        if not (change or obj.has_usable_password()):
            transaction.on_commit(partial(self._invite, request, obj))

    @admin.action(description="Make a link to set a password")
    def invite(self, request: HttpRequest, people: QuerySet[User]) -> None:
        for person in people:
            self._invite(request, person)

    @admin.action(description="Turn off two-factor codes")
    def turn_off_two_factor(self, request: HttpRequest, people: QuerySet[User]) -> None:
        for person in people:
            two_factor.turn_off(person)
        messages.success(request, "They now sign in without a code.")

    def _invite(self, request: HttpRequest, person: User) -> None:
        try:
            link, emailed = invitations.invite(person, request)
        except InputError as error:
            messages.warning(request, str(error))
            return
        if emailed:
            messages.success(request, f"A link to set a password was sent to {person.email}.")
        else:
            text = f"No email was sent, so give {person} this link. It works once, for a week: "
            messages.warning(request, text + link)


class TokenForm(AccountForm):
    def clean_expires_at(self) -> datetime | None:
        if not self.instance.pk:
            check_expiry(self.cleaned_data["expires_at"])
        return self.cleaned_data["expires_at"]


class TokenAdmin(AccountAdmin):
    form = TokenForm
    fields = ["name", "role", "sites", "expires_at"]
    list_display = ["name", "role", "site_list", "created_at", "expires_at"]

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        if not change:
            messages.warning(request, f"Copy the token now; it is shown once: {obj.new_secret()}")
        obj.save()
