from django.urls import path

from maintenance.api.urls import api
from maintenance.views import (
    actions,
    alerts,
    breakdowns,
    handover,
    notifications,
    queue,
    reports,
    work,
)

__all__ = ["api", "pages"]

pages = [
    path("", queue.queue, name="queue"),
    path("alerts/<int:pk>/", alerts.alert_page, name="alert"),
    path(
        "alerts/<int:pk>/acknowledge/",
        alerts.quick_step,
        {"step": "acknowledge"},
        name="acknowledge",
    ),
    path("alerts/<int:pk>/resolve/", alerts.quick_step, {"step": "resolve"}, name="resolve"),
    path("alerts/<int:alert_id>/plan/", work.new_order, name="plan-from-alert"),
    path("alerts/selected/<slug:step>/", alerts.step_on_selection, name="step"),
    path("handover/", handover.handover_page, name="handover"),
    path("breakdowns/", breakdowns.breakdown_list, name="breakdowns"),
    path("breakdowns/new/", breakdowns.new_breakdown, name="new-breakdown"),
    path("breakdowns/<int:pk>/", breakdowns.correct_breakdown, name="correct-breakdown"),
    path("breakdowns/<int:pk>/withdraw/", breakdowns.withdraw_breakdown, name="withdraw-breakdown"),
    path("work/", work.backlog, name="backlog"),
    path("work/week/", work.week, name="week"),
    path("work/new/", work.new_order, name="new-order"),
    path("work/<int:pk>/", work.edit_order, name="edit-order"),
    path("work/<int:pk>/close/", actions.close_order, name="close-order"),
    path("work/<int:pk>/cancel/", work.cancel_order, name="cancel-order"),
    path("interventions/", actions.action_list, name="actions"),
    path("interventions/<int:pk>/", actions.correct_action, name="correct-action"),
    path("interventions/<int:pk>/withdraw/", actions.withdraw_action, name="withdraw-action"),
    path("devices/<int:pk>/interventions/new/", actions.new_action, name="new-action"),
    path("devices/<int:pk>/service/", actions.change_service, name="change-service"),
    path("next-stop/", reports.outlook_page, name="outlook"),
    path("stops/new/", reports.new_stop, name="new-stop"),
    path("stops/<int:pk>/delete/", reports.delete_stop, name="delete-stop"),
    path("reliability/", reports.reliability_page, name="reliability"),
    path("notifications/", notifications.receivers, name="receivers"),
    path("notifications/<int:pk>/retry/", notifications.retry_delivery, name="retry-delivery"),
    path("receivers/new/", notifications.edit_receiver, name="new-receiver"),
    path("receivers/<int:pk>/", notifications.edit_receiver, name="edit-receiver"),
    path("receivers/<int:pk>/test/", notifications.send_test, name="test-receiver"),
    path("receivers/<int:pk>/delete/", notifications.delete_receiver, name="delete-receiver"),
]
