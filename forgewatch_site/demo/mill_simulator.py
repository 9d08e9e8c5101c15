"""A simulated CNC mill. It fails by the rules documented with the AI4I 2020 data set."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from random import Random

TYPE_KEY = "cnc-mill"
CADENCE = timedelta(minutes=5)
STRAIN_LIMITS = {"L": 11_000, "M": 12_000, "H": 13_000}
WEAR_PER_READING = {"L": 1.0, "M": 1.4, "H": 2.0}
TOOL_ENDS_BETWEEN = (200, 240)


@dataclass(frozen=True)
class Mill:
    """A mill's state is just its reading, so a simulation can go on from any stored one."""

    grade: str = "L"
    air_temp_k: float = 300.0
    process_temp_k: float = 310.0
    speed_rpm: float = 1_500
    torque_nm: float = 40.0
    tool_wear_min: float = 0

    def step(self, random: Random) -> "Mill":
        grade, torque = self.grade, self.torque_nm + random.gauss(0, 0.7)
        if random.random() < 0.12 or self.overload():
            grade = random.choices("LMH", weights=[6, 3, 1])[0]
            torque = random.gauss(40, 9.5)
        torque = min(max(torque, 8), 78)
        air = 300 + 0.99 * (self.air_temp_k - 300) + random.gauss(0, 0.25)
        gap = 10 + 0.96 * (self.process_temp_k - self.air_temp_k - 10) + random.gauss(0, 0.22)
        return Mill(
            grade=grade,
            air_temp_k=round(air, 1),
            process_temp_k=round(air + gap, 1),
            speed_rpm=round(1_500 * (40 / torque) ** 0.33 + random.gauss(0, 50)),
            torque_nm=round(torque, 1),
            tool_wear_min=round(self.tool_wear_min + WEAR_PER_READING[grade], 1),
        )

    def overload(self) -> str | None:
        if self.process_temp_k - self.air_temp_k < 8.6 and self.speed_rpm < 1_380:
            return "heat dissipation"
        if not 3_500 <= self.torque_nm * self.speed_rpm * math.pi / 30 <= 9_000:
            return "power"
        if self.tool_wear_min * self.torque_nm > STRAIN_LIMITS[self.grade]:
            return "overstrain"
        return None

    def tool_is_spent(self, random: Random) -> bool:
        """Draws so that tools end evenly across their last 40 minutes."""
        first, last = TOOL_ENDS_BETWEEN
        wear, step = self.tool_wear_min, WEAR_PER_READING[self.grade]
        return wear > first and random.random() * (last - wear + step) < step

    def with_new_tool(self) -> "Mill":
        return replace(self, tool_wear_min=0)


@dataclass(frozen=True)
class Moment:
    mill: Mill
    failure_mode: str | None
    ends_tool: bool

    def reading(self, device: str, time: datetime) -> dict[str, object]:
        return {
            "device": device,
            "time": time.isoformat(),
            **asdict(self.mill),
            "failure": int(self.failure_mode is not None),
            "failure_mode": self.failure_mode,
        }


def run(mill: Mill, random: Random) -> Iterator[Moment]:
    while True:
        mill = mill.step(random)
        mode, ends_tool = mill.overload(), mill.tool_is_spent(random)
        if ends_tool and random.random() < 0.4:
            mode = mode or "tool wear"
        if random.random() < 0.0002:
            mode = mode or "random"
        yield Moment(mill, mode, ends_tool)
        if ends_tool:
            mill = mill.with_new_tool()


def simulate(
    device: str, end: datetime, count: int, until: Callable[[Moment], bool] = lambda moment: True
) -> list[tuple[datetime, Moment]]:
    """`count` moments, seeded by the device's name. The last is at `end` and satisfies `until`."""
    random = Random(device)  # noqa: S311
    moments = run(Mill(tool_wear_min=random.randrange(200)), random)
    kept = deque(islice(moments, count), maxlen=count)
    while not until(kept[-1]):
        kept.append(next(moments))
    return [(end - (count - number) * CADENCE, moment) for number, moment in enumerate(kept, 1)]
