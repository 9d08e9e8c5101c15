"""Who may do what. People and tokens share these roles."""

from enum import StrEnum, auto

from django.db import models


class Role(models.TextChoices):
    ADMIN = "admin", "Administrator"
    PLANNER = "planner", "Planner"
    LEAD = "lead", "Shift lead"
    VIEWER = "viewer", "Viewer"
    INGEST = "ingest", "Gateway"


PERSON_ROLES = [choice for choice in Role.choices if choice[0] != Role.INGEST]  # Highest first.


class Ability(StrEnum):
    VIEW = auto()
    VIEW_TRAINING = auto()  # What a model learned from, and how it did: sums over every site.
    SCORE = auto()
    SEND_READINGS = auto()
    TRIAGE = auto()
    LOG_WORK = auto()
    RUN_JOBS = auto()
    ADMINISTER = auto()


_VIEWING = frozenset({Ability.VIEW, Ability.VIEW_TRAINING, Ability.SCORE})

ABILITIES: dict[str, frozenset[Ability]] = {
    Role.ADMIN: frozenset(Ability),
    Role.PLANNER: _VIEWING | {Ability.TRIAGE, Ability.LOG_WORK, Ability.RUN_JOBS},
    Role.LEAD: _VIEWING | {Ability.TRIAGE},
    Role.VIEWER: _VIEWING,
    Role.INGEST: frozenset({Ability.SEND_READINGS, Ability.SCORE}),
}

# These reach beyond any one site, so an account that is limited to some sites never has them.
PLANT_WIDE = frozenset({Ability.VIEW_TRAINING, Ability.ADMINISTER, Ability.RUN_JOBS})
