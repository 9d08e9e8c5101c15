from django.urls import path

from fleet.views import machine_types
from scoring.trends import overlay, profile

pages = [
    path("types/new/", machine_types.new_type, name="type-new"),
    path("types/<slug:key>/edit/", machine_types.edit_type, name="type-edit"),
    path("types/<slug:key>/profile/", profile.profile_page, name="type-profile"),
    path("types/<slug:key>/overlay/", overlay.overlay_page, name="type-overlay"),
]
