"""Stores devices' baselines, and hands them to the head that judges those devices."""

import logging
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from fleet.db import bulk
from scoring.ml.anomaly.baseline import Baseline
from scoring.ml.anomaly.head import AnomalyHead
from scoring.ml.model import decode, encode
from scoring.models.baselines import DeviceBaseline, HealthyPeriod
from scoring.pipeline.registry import UNREADABLE

logger = logging.getLogger(__name__)

ROUNDING = timedelta(milliseconds=1)  # A baseline holds its times as floats.


def with_baselines(head: AnomalyHead, device_ids: Iterable[int]) -> AnomalyHead:
    rows = DeviceBaseline.objects.filter(lineage=head.lineage)
    wanted, own = rows.filter(device__in=bulk.among({*device_ids})), {}
    for pk, content in wanted.values_list("device", "content"):
        try:
            own[str(pk)] = _decoded(bytes(content))
        except UNREADABLE as error:
            logger.error("Device %s's baseline is damaged; it is learned again: %s", pk, error)
            rows.filter(device=pk).delete()
    return replace(head, own=head.own | own)


def store(device_id: int, lineage: str, baseline: Baseline) -> None:
    DeviceBaseline.objects.update_or_create(
        device_id=device_id, lineage=lineage, defaults={"content": zlib.compress(encode(baseline))}
    )


def close_period(device_id: int, baseline: Baseline) -> None:
    """End an open healthy period where the baseline that came from it ends."""
    HealthyPeriod.objects.get_or_create(device_id=device_id)
    end = datetime.fromtimestamp(baseline.expectation.period[1], UTC) + ROUNDING
    HealthyPeriod.objects.filter(device=device_id, end=None).update(end=end)


@lru_cache(maxsize=2_048)
def _decoded(content: bytes) -> Baseline:
    return decode(zlib.decompress(content), Baseline)
