"""Stores devices' baselines, and hands them to the head that judges those devices."""

import logging
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from scoring.ml.anomaly.baseline import Baseline
from scoring.ml.anomaly.head import AnomalyHead
from scoring.ml.model import decode, encode
from scoring.models.baselines import DeviceBaseline, HealthyPeriod
from scoring.registry import UNREADABLE

logger = logging.getLogger(__name__)

ROUNDING = timedelta(milliseconds=1)  # A baseline holds its times as floats.


def with_baselines(head: AnomalyHead, device_ids: Iterable[int]) -> AnomalyHead:
    wanted = set(device_ids)
    rows = DeviceBaseline.objects.filter(
        lineage=head.lineage, device__gte=min(wanted, default=0), device__lte=max(wanted, default=0)
    )
    found = rows.values_list("device", "learned_at")
    own = {str(pk): _load(pk, head.lineage, time) for pk, time in found if pk in wanted}
    return replace(head, own=head.own | {pk: baseline for pk, baseline in own.items() if baseline})


def store(device_id: int, lineage: str, baseline: Baseline) -> None:
    """Keep a baseline, and close the healthy period that it came from."""
    DeviceBaseline.objects.update_or_create(
        device_id=device_id, lineage=lineage, defaults={"content": zlib.compress(encode(baseline))}
    )
    HealthyPeriod.objects.get_or_create(device_id=device_id)
    end = datetime.fromtimestamp(baseline.expectation.period[1], UTC) + ROUNDING
    HealthyPeriod.objects.filter(device=device_id, end=None).update(end=end)


@lru_cache(maxsize=2_048)
def _load(device_id: int, lineage: str, _learned_at: datetime) -> Baseline | None:
    rows = DeviceBaseline.objects.filter(device=device_id, lineage=lineage)
    content = rows.values_list("content", flat=True).first()
    try:
        return decode(zlib.decompress(content), Baseline) if content else None
    except UNREADABLE as error:
        logger.error("Device %s's baseline is damaged; it is learned again: %s", device_id, error)
        rows.delete()
        return None
