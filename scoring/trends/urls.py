from django.urls import path

from scoring.trends import overlay, profile

pages = [
    path("types/<slug:key>/profile/", profile.profile_page, name="type-profile"),
    path("types/<slug:key>/overlay/", overlay.overlay_page, name="type-overlay"),
]
