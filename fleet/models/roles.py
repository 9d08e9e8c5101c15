"""Who may do what. People and tokens share these roles."""

from enum import StrEnum, auto

from django.db import models


class Role(models.TextChoices):
    ADMIN = "admin", "Administrator"
    PLANNER = "planner", "Planner"
    LEAD = "lead", "Shift lead"
    VIEWER = "viewer", "Viewer"
    INGEST = "ingest", "Gateway"


class Ability(StrEnum):
    VIEW = auto()
    SCORE = auto()
    SEND_READINGS = auto()
    TRIAGE = auto()
    LOG_WORK = auto()
    RUN_JOBS = auto()
    ADMINISTER = auto()


_VIEWING = frozenset({Ability.VIEW, Ability.SCORE})

ABILITIES: dict[str, frozenset[Ability]] = {
    Role.ADMIN: frozenset(Ability),
    Role.PLANNER: _VIEWING | {Ability.TRIAGE, Ability.LOG_WORK, Ability.RUN_JOBS},
    Role.LEAD: _VIEWING | {Ability.TRIAGE},
    Role.VIEWER: _VIEWING,
    Role.INGEST: frozenset({Ability.SEND_READINGS, Ability.SCORE}),
}
