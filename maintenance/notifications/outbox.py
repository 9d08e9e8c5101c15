"""Sends each delivery at least once."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connection
from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from fleet.jobs.leases import LEASE_TIME, renewing
from fleet.jobs.wake_workers import Task, wake
from fleet.models import Actor
from fleet.validation.errors import ConflictError
from maintenance.models import Delivery, Receiver
from maintenance.notifications import bundling, messages
from maintenance.notifications.transports import chat, mail, webhook
from maintenance.notifications.transports.errors import explain

logger = logging.getLogger(__name__)

BACK_OFF = [timedelta(seconds=s) for s in (10, 30, 120, 600, 1_800, 3_600, 7_200, 14_400, 28_800)]
KEPT_FOR = timedelta(days=90)
DELIVERIES_PER_ROUND = 20
SENDERS = {
    Receiver.Kind.EMAIL: mail.send,
    Receiver.Kind.CHAT: chat.send,
    Receiver.Kind.WEBHOOK: webhook.send,
}


def send_waiting() -> None:
    """Each receiver gets a thread of its own, so that a dead one delays no other."""
    bundle()
    due = _idle_receivers().filter(pk__in=_due().values("receiver"))
    if receiver_ids := list(due.values_list("pk", flat=True)):
        with ThreadPoolExecutor(len(receiver_ids)) as pool:
            list(pool.map(_serve_in_thread, receiver_ids))
        Delivery.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).exclude(
            state=Delivery.State.WAITING
        ).delete()


def bundle() -> None:
    """What comes while a receiver is busy is left to gather into its next message."""
    bundling.bundle(_idle_receivers())


def serve(receiver_id: int) -> None:
    """Send what is due to one receiver, up to a failure, unless another thread is at it."""
    if (
        not _idle_receivers()
        .filter(pk=receiver_id)
        .update(leased_until=timezone.now() + LEASE_TIME)
    ):
        return
    receiver = Receiver.objects.filter(pk=receiver_id)
    try:
        with renewing(receiver):
            while (deliveries := _next_round(receiver_id)) and all(map(_attempt, deliveries)):
                bundling.bundle(receiver)
    finally:
        receiver.update(leased_until=None)


def send_test(receiver: Receiver, actor: Actor) -> Delivery:
    """Try once, while the person waits."""
    delivery = Delivery(receiver=receiver, payload=messages.test_message(actor), attempts=1)
    delivery.error = _error_of_sending(delivery)
    delivery.state = Delivery.State.FAILED if delivery.error else Delivery.State.SENT
    delivery.save()
    return delivery


def retry(delivery: Delivery) -> None:
    """A failed event goes again with the failed ones about its object, which keeps their order."""
    rows = Delivery.objects.filter(pk=delivery.pk)
    if delivery.about and delivery.state == Delivery.State.FAILED:
        alike = delivery.receiver.deliveries.filter(about=delivery.about)
        last_sent = alike.filter(state=Delivery.State.SENT).aggregate(pk=Max("pk", default=0))["pk"]
        if last_sent > delivery.pk:
            raise ConflictError(f"A later event about {delivery.about} has arrived in its place.")
        rows = alike.filter(pk__gt=last_sent)
    unsent = rows.exclude(state=Delivery.State.SENT)
    if not unsent.update(state=Delivery.State.WAITING, attempts=0, next_attempt_at=timezone.now()):
        raise ConflictError("This notification has been sent already.")
    delivery.refresh_from_db()
    wake(Task.NOTIFICATIONS)


def unreachable_receivers(actor: Actor) -> list[str]:
    """Those whose latest attempt failed, or that keep refusing an event."""
    tried = Delivery.objects.filter(receiver=OuterRef("pk"), attempts__gt=0).order_by("-pk")
    stuck = Delivery.objects.filter(state=Delivery.State.WAITING, error__gt="").exclude(about="")
    receivers = (
        Receiver.objects.visible_to(actor)
        .filter(is_active=True)
        .alias(error=Subquery(tried.values("error")[:1]))
    )
    failing = receivers.filter(Q(error__gt="") | Q(pk__in=stuck.values("receiver")))
    return list(failing.values_list("name", flat=True))


def _idle_receivers() -> QuerySet[Receiver]:
    return Receiver.objects.exclude(leased_until__gt=timezone.now())


def _due() -> QuerySet[Delivery]:
    """An event waits for the earlier ones about its object."""
    waiting = Delivery.objects.filter(state=Delivery.State.WAITING)
    earlier = waiting.filter(
        receiver=OuterRef("receiver"), about=OuterRef("about"), pk__lt=OuterRef("pk")
    )
    return waiting.filter(
        Q(about="") | ~Exists(earlier),
        next_attempt_at__lte=timezone.now(),
        receiver__is_active=True,
    )


def _next_round(receiver_id: int) -> list[Delivery]:
    """Messages for people go before events, of which there may be thousands."""
    due = _due().filter(receiver=receiver_id).select_related("receiver")
    in_order = due.alias(is_event=~Q(about="")).order_by("is_event", "attempts", "pk")
    return list(in_order[:DELIVERIES_PER_ROUND])


def _serve_in_thread(receiver_id: int) -> None:
    try:
        serve(receiver_id)
    finally:
        connection.close()


def _attempt(delivery: Delivery) -> bool:
    """Nothing is marked before the answer, so a crash repeats a message and never loses it."""
    error = _error_of_sending(delivery)
    row = Delivery.objects.filter(pk=delivery.pk, state=Delivery.State.WAITING)
    outcome: dict[str, object] = {"state": Delivery.State.FAILED if error else Delivery.State.SENT}
    if error and delivery.attempts < len(BACK_OFF):
        outcome = {"next_attempt_at": timezone.now() + BACK_OFF[delivery.attempts]}
    row.update(attempts=delivery.attempts + 1, error=error, reached=delivery.reached, **outcome)
    return not error


def _error_of_sending(delivery: Delivery) -> str:
    try:
        SENDERS[Receiver.Kind(delivery.receiver.kind)](delivery)
    except Exception as error:  # Whatever a receiver does, it is that delivery's trouble alone.
        logger.warning("Could not notify %s: %r", delivery.receiver, error)
        return explain(error).replace("\0", "")[:2_000]
    return ""
