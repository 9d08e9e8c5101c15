"""What a device shows now. An old verdict does not pass for a present "clear"."""

from datetime import timedelta

from django.db.models import Case, CharField, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.utils import timezone

from fleet.models import Device, LifeEvent, MachineType
from scoring.ml.findings import Band

SCORING_GRACE = timedelta(seconds=30)  # Keeps a fast feed from flickering while its newest waits.

DOUBTS = {
    "no readings": "It has sent no readings yet.",
    "unscored": "Its newest reading has not been scored yet.",
    "serviced": "It has been serviced since its last reading.",
    "frozen": "A sensor's value is frozen, so its last verdict may not hold.",
    "not in service": "It is not in service, so it raises no alerts.",
    "silent": "It has gone silent, so its last verdict may no longer hold.",
}


def devices_with_status() -> QuerySet[Device]:
    """Devices with `status`, a band; `doubt`, a key of DOUBTS or empty; and the figures to show."""
    now = timezone.now()
    silent = Q(pk__in=[])
    for machine_type in MachineType.objects.all():
        silent_since = now - machine_type.definition.late_after
        silent |= Q(machine_type=machine_type, newest_reading_time__lt=silent_since)
    behind = Q(state__time__lt=F("newest_reading_time"), state__scored_at__lt=now - SCORING_GRACE)
    services = LifeEvent.objects.filter(
        device=OuterRef("pk"),
        kind__in=[LifeEvent.Kind.REPAIR, LifeEvent.Kind.RENEWAL],
        time__gte=OuterRef("newest_reading_time"),
    )
    return (
        Device.objects.select_related("machine_type", "state")
        .annotate(
            doubt=Case(
                When(~Q(service=Device.Service.IN_SERVICE), then=Value("not in service")),
                When(newest_reading_time=None, then=Value("no readings")),
                When(Exists(services), then=Value("serviced")),
                When(Q(state__time=None) | behind, then=Value("unscored")),
                When(silent, then=Value("silent")),
                When(frozen_values__isnull=False, then=Value("frozen")),
                default=Value(""),
            )
        )
        .annotate(
            status=Case(
                When(doubt="", then="state__band"),
                # Doubt about the present never hides a warning that nobody has acted on.
                When(
                    ~Q(doubt__in=["serviced", "not in service"])
                    & Q(state__band__in=[Band.REVIEW, Band.STOP]),
                    then="state__band",
                ),
                default=Value(Band.UNKNOWN.value),
                output_field=CharField(),
            )
        )
        .annotate(shown_risk=_if_known("risk"), shown_budget=_if_known("life_budget"))
    )


def _if_known(figure: str) -> Case:
    return Case(When(~Q(status=Band.UNKNOWN), then=F(f"state__{figure}")))
