from django.urls import path
from rest_framework.routers import SimpleRouter

from maintenance.api.actions import ActionViewSet
from maintenance.api.alerts import AlertViewSet
from maintenance.views import actions, queue

pages = [
    path("", queue.queue, name="queue"),
    path("alerts/<int:pk>/acknowledge/", queue.acknowledge, name="acknowledge"),
    path("alerts/<int:pk>/resolve/", queue.resolve, name="resolve"),
    path("interventions/", actions.action_list, name="actions"),
    path("devices/<int:pk>/interventions/new/", actions.new_action, name="new-action"),
]

router = SimpleRouter()
router.register("alerts", AlertViewSet)
router.register("actions", ActionViewSet)
api = router.urls
