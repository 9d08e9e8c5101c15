from maintenance.models import Receiver
from maintenance.notifications import outbox


def deliver():
    """The worker's part, in this thread."""
    outbox.bundle()
    for receiver in Receiver.objects.all():
        outbox.serve(receiver.pk)
