"""What a device shows now. An old verdict does not pass for a present "clear"."""

from datetime import timedelta

from django.db.models import Case, Exists, F, OuterRef, Q, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from fleet.models import Actor, Device, LifeEvent, MachineType
from fleet.models.machines import DeviceQuerySet
from scoring.ml.core.findings import Band
from scoring.models import severity

SCORING_GRACE = timedelta(seconds=30)  # Keeps a fast feed from flickering while its newest waits.

DOUBTS = {
    "no readings": "It has sent no readings yet.",
    "unscored": "Its newest reading has not been scored yet.",
    "serviced": "It has been serviced since its last reading.",
    "frozen": "A sensor's value is frozen, so its last verdict may not hold.",
    "not in service": "It is not in service, so it raises no alerts.",
    "silent": "It has gone silent, so its last verdict may no longer hold.",
}


def devices_with_status(actor: Actor) -> DeviceQuerySet:
    """Devices with `status`, a band; `doubt`, a key of DOUBTS or empty; and the figures to show.

    They can be ordered by `urgency`: by band, then by risk.
    """
    doubts = _doubts()
    is_void = doubts["not in service"] | doubts["serviced"] | Q(state__band=Band.UNKNOWN)
    is_doubted = doubts["no readings"] | doubts["unscored"] | doubts["silent"] | doubts["frozen"]

    def if_known(value: object, otherwise: object = None) -> Case:
        return Case(
            When(is_void, then=otherwise),
            # Doubt about the present never hides a warning that nobody has acted on.
            When(is_doubted & Q(state__band=Band.CLEAR) | Q(state=None), then=otherwise),
            default=value,
        )

    rank = 2 * severity("state__band") + Coalesce(F("state__risk") + 0.5, 0.0)
    return (
        Device.objects.visible_to(actor)
        .select_related("machine_type", "state", "site", "line")
        .annotate(
            doubt=Case(*(When(q, then=Value(key)) for key, q in doubts.items()), default=Value("")),
            status=if_known(F("state__band"), Value(Band.UNKNOWN.value)),
            shown_risk=if_known(F("state__risk")),
            shown_budget=if_known(F("state__life_budget")),
        )
        .alias(urgency=if_known(rank, 2.0 * Band.UNKNOWN.severity))
    )


def _doubts() -> dict[str, Q]:
    """The first that holds is the one to tell."""
    now = timezone.now()
    silent = Q(pk__in=[])
    for machine_type in MachineType.objects.all():
        silent_since = now - machine_type.definition.late_after
        silent |= Q(machine_type=machine_type.pk, newest_reading_time__lt=silent_since)
    behind = Q(state__time__lt=F("newest_reading_time"), state__scored_at__lt=now - SCORING_GRACE)
    services = LifeEvent.objects.filter(
        device=OuterRef("pk"),
        kind__in=[LifeEvent.Kind.REPAIR, LifeEvent.Kind.RENEWAL],
        time__gte=OuterRef("newest_reading_time"),
    )
    return {
        "not in service": ~Q(service=Device.Service.IN_SERVICE),
        "no readings": Q(newest_reading_time=None),
        "serviced": Q(Exists(services)),
        "unscored": Q(state__time=None) | behind,
        "silent": silent,
        "frozen": Q(frozen_values__isnull=False),
    }
