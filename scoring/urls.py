from django.urls import URLPattern, path
from rest_framework.routers import SimpleRouter

from scoring.api import DeviceViewSet, ScoreView

pages: list[URLPattern] = []

router = SimpleRouter()
router.register("devices", DeviceViewSet)
api = [path("types/<slug:key>/score/", ScoreView.as_view(), name="score"), *router.urls]
