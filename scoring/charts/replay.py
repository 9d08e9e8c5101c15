"""A replay as rows of a timeline. Places are in percent of its length."""

from datetime import UTC, datetime
from typing import NamedTuple

from fleet.models import Actor, Device
from scoring.ml.report import Replay

NARROWEST = 0.4  # So that an alert of one reading can be seen.


class Bar(NamedTuple):
    band: str
    x: str
    width: str


class Row(NamedTuple):
    device: Device
    bars: list[Bar]
    failures: list[tuple[str, bool]]

    @property
    def warned(self) -> int:
        return sum(is_warned for _, is_warned in self.failures)


class Timeline(NamedTuple):
    start: datetime
    end: datetime
    rows: list[Row]


def replay_timeline(replay: Replay, actor: Actor) -> Timeline:
    def place(seconds: float) -> float:
        return min(
            100 * (seconds - replay.start) / (replay.end - replay.start or 1), 100 - NARROWEST
        )

    def bars(band: str, spans: list[tuple[float, float]]) -> list[Bar]:
        return [
            Bar(band, f"{place(a):.2f}", f"{max(place(b) - place(a), NARROWEST):.2f}")
            for a, b in spans
        ]

    tracks = {int(track.device): track for track in replay.tracks if track.device.isdecimal()}
    devices = Device.objects.visible_to(actor).in_bulk(tracks)
    rows = [
        Row(
            devices[pk],
            bars("review", track.alerts) + bars("stop", track.stops),
            [(f"{place(time):.2f}", is_warned) for time, is_warned in track.failures],
        )
        for pk, track in tracks.items()
        if pk in devices
    ]
    start, end = (datetime.fromtimestamp(time, UTC) for time in (replay.start, replay.end))
    return Timeline(start, end, rows)
