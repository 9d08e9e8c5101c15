from django.urls import path
from rest_framework.routers import SimpleRouter

from fleet.api.jobs import JobViewSet
from fleet.api.people import PasswordView, PersonViewSet, TokenViewSet
from fleet.api.readings import ReadingsView
from fleet.api.types import TypeViewSet
from fleet.views import jobs, machine_types
from fleet.views.password import PasswordPage

pages = [
    path("password/", PasswordPage.as_view(), name="password"),
    path("types/new/", machine_types.new_type, name="type-new"),
    path("types/<slug:key>/edit/", machine_types.edit_type, name="type-edit"),
    path("jobs/<int:pk>/", jobs.job_page, name="job"),
    path("jobs/<int:pk>/cancel/", jobs.cancel_job, name="cancel-job"),
]

router = SimpleRouter()
router.register("jobs", JobViewSet)
router.register("types", TypeViewSet)
router.register("people", PersonViewSet)
router.register("tokens", TokenViewSet)
api = [
    path("password/", PasswordView.as_view(), name="password"),
    path("types/<slug:key>/readings/", ReadingsView.as_view(), name="readings"),
    *router.urls,
]
