from maintenance.models import Delivery, EventType, Receiver
from maintenance.notifications.events import publish_alert_events, publish_order
from maintenance.work import work_orders
from tests.plant import actor


def test_publishing_costs_one_query_while_nobody_subscribes(alert, django_assert_num_queries):
    Receiver.objects.create(name="plain", kind="webhook", address="http://127.0.0.1/")
    events, order = [*alert.events.all()], work_orders.plan(alert.device, actor(), kind="repair")
    with django_assert_num_queries(2):
        publish_alert_events(events)
        publish_order(order, "changed")
    assert not Delivery.objects.exists()


def test_a_subscriber_is_owed_what_it_lists(alert):
    events, order = [*alert.events.all()], work_orders.plan(alert.device, actor(), kind="repair")
    Receiver.objects.create(name="cmms", kind="webhook", events=EventType.values)
    publish_alert_events(events)
    publish_order(order, "changed")
    assert [d.payload["type"] for d in Delivery.objects.order_by("pk")] == [
        "alert.raised",
        "work_order.changed",
    ]
