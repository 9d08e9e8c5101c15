from django.contrib import admin
from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_required
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

import fleet.access.urls
import fleet.urls
import maintenance.urls
import scoring.urls
from forgewatch_site import first_start
from forgewatch_site.health import healthz
from forgewatch_site.pages.device import device_page
from forgewatch_site.pages.fleet import fleet_page

admin.site.site_header = admin.site.site_title = "forgewatch"
admin.site.index_title = "Set-up"

api = [
    *fleet.urls.api,
    *fleet.access.urls.api,
    *scoring.urls.api,
    *maintenance.urls.api,
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
]

urlpatterns = [
    *fleet.urls.pages,
    *fleet.access.urls.pages,
    *scoring.urls.pages,
    *maintenance.urls.pages,
    path("fleet/", fleet_page, name="fleet"),
    path("devices/<int:pk>/", device_page, name="device"),
    path("api/v1/", include((api, "api"))),
    path(
        "api/docs/",
        login_required(SpectacularSwaggerSplitView.as_view(url_name="api:schema")),
        name="api-docs",
    ),
    path("sign-in/", auth.LoginView.as_view(), name="login"),
    path("sign-out/", auth.LogoutView.as_view(), name="logout"),
    path("first-start/<str:token>/", first_start.create_administrator, name="first-start"),
    path("admin/", admin.site.urls),
    path("healthz", healthz, name="healthz"),
]
