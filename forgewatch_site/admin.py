from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest
from django.template.defaultfilters import linebreaksbr

from fleet.admin import RecordAdmin, VisibleAdmin
from fleet.models import Site, Token, User
from forgewatch_site.accounts.admin import PersonAdmin, TokenAdmin
from forgewatch_site.models import Change

admin.site.unregister(Group)  # Roles stand in for groups.
admin.site.register(User, PersonAdmin)
admin.site.register(Token, TokenAdmin)


@admin.register(Site)
class SiteAdmin(VisibleAdmin):
    """For the time zone. Sites are added, renamed and merged on a page of their own."""

    list_display = fields = ("name", "time_zone")
    readonly_fields = ["name"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Change)
class ChangeAdmin(RecordAdmin):
    list_display = fields = ("time", "who", "kind", "topic", "subject", "what")
    list_filter = ["topic", "kind"]
    search_fields = ["actor__name", "subject"]
    list_select_related = ["actor"]

    def who(self, change: Change) -> str:
        return str(change.actor or "A command or a job")

    def what(self, change: Change) -> str:
        return linebreaksbr(change.details)
