from django.urls import path
from rest_framework.routers import SimpleRouter

from forgewatch_site.operations import views

pages = [path("banner/", views.banner, name="banner")]

router = SimpleRouter()
router.register("changes", views.ChangeViewSet)
api = [
    path("health/", views.HealthView.as_view(), name="health"),
    path("metrics/", views.MetricsView.as_view(), name="metrics"),
    *router.urls,
]
