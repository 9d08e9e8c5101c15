"""Bundles notices into deliveries, and sends each at least once."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import Exists, Min, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from fleet.jobs.wake_workers import Task, wake
from fleet.models import Actor, PendingScore
from fleet.validation.errors import ConflictError
from maintenance.models import Delivery, Notice, Pace, Receiver
from maintenance.notifications import messages, transports

logger = logging.getLogger(__name__)

BACK_OFF = [timedelta(seconds=s) for s in (10, 30, 120, 600, 1_800, 3_600, 7_200, 14_400, 28_800)]
LEASE_TIME = timedelta(seconds=25)
WAIT_FOR_BATCH = timedelta(seconds=15)
KEPT_FOR = timedelta(days=90)


def send_waiting() -> None:
    """Each receiver gets a thread of its own, so that a dead one delays no other."""
    bundle()
    if receiver_ids := set(_due().values_list("receiver", flat=True)):
        with ThreadPoolExecutor(len(receiver_ids)) as pool:
            list(pool.map(_serve_in_thread, receiver_ids))
        Delivery.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).exclude(
            state=Delivery.State.WAITING
        ).delete()


def bundle() -> None:
    loose = Notice.objects.filter(delivery=None, receiver__is_active=True)
    groups = loose.values_list("receiver", "pace", "receiver__digest_minutes")
    for receiver_id, pace, minutes, oldest in groups.annotate(Min("event__time")):
        is_digest = pace == Pace.DIGEST
        timeout = timedelta(minutes=minutes) if is_digest else _wait_for_batch(oldest)
        if timezone.now() - oldest < timeout:
            continue
        with transaction.atomic():
            notices = loose.filter(receiver=receiver_id, pace=pace).order_by("pk")
            held = list(
                notices.select_related(
                    "event__alert__device__site", "event__alert__device__line"
                ).select_for_update(of=["self"])
            )
            if held:
                payload = messages.about([notice.event for notice in held], is_digest=is_digest)
                delivery = Delivery.objects.create(receiver_id=receiver_id, payload=payload)
                Notice.objects.filter(pk__in=[n.pk for n in held]).update(delivery=delivery)


def serve(receiver_id: int) -> None:
    """Send what is due to one receiver, unless another thread is at it."""
    receivers = Receiver.objects.filter(pk=receiver_id)
    due = _due().filter(receiver=receiver_id).select_related("receiver")
    while receivers.exclude(leased_until__gt=timezone.now()).update(
        leased_until=timezone.now() + LEASE_TIME
    ):
        try:
            delivery = due.order_by("attempts", "pk").first()
            if not (delivery and _attempt(delivery)):
                return
        finally:
            receivers.update(leased_until=None)


def send_test(receiver: Receiver, actor: Actor) -> Delivery:
    """Try once, while the person waits."""
    delivery = Delivery(receiver=receiver, payload=messages.test_message(actor), attempts=1)
    delivery.error = _error_of_sending(delivery)
    delivery.state = Delivery.State.FAILED if delivery.error else Delivery.State.SENT
    delivery.save()
    return delivery


def retry(delivery: Delivery) -> None:
    unsent = Delivery.objects.filter(pk=delivery.pk).exclude(state=Delivery.State.SENT)
    if not unsent.update(state=Delivery.State.WAITING, attempts=0, next_attempt_at=timezone.now()):
        raise ConflictError("This notification has been sent already.")
    delivery.refresh_from_db()
    wake(Task.NOTIFICATIONS)


def unreachable_receivers(actor: Actor) -> list[str]:
    """Those whose latest attempt failed."""
    tried = Delivery.objects.filter(receiver=OuterRef("pk"), attempts__gt=0).order_by("-pk")
    receivers = (
        Receiver.objects.visible_to(actor)
        .filter(is_active=True)
        .alias(error=Subquery(tried.values("error")[:1]))
    )
    return list(receivers.filter(error__gt="").values_list("name", flat=True))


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


def _wait_for_batch(since: datetime) -> timedelta:
    """A large batch is scored in parts, and should still notify once."""
    rest = PendingScore.objects.filter(
        is_history=False, received_at__range=(since - WAIT_FOR_BATCH, since)
    )
    return WAIT_FOR_BATCH if rest.exists() else timedelta(0)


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
    row.update(attempts=delivery.attempts + 1, error=error, **outcome)
    return not error


def _error_of_sending(delivery: Delivery) -> str:
    try:
        transports.send(delivery)
    except Exception as error:  # Whatever a receiver does, it is that delivery's trouble alone.
        logger.warning("Could not notify %s: %r", delivery.receiver, error)
        return str(error).replace("\0", "")[:500] or type(error).__name__
    return ""
