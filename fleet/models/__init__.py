from fleet.models.access import Token, User
from fleet.models.imports import Import, ImportPart, ImportStep
from fleet.models.jobs import Job
from fleet.models.machines import Device, MachineType
from fleet.models.telemetry import LifeEvent, PendingScore, Reading

__all__ = [
    "Device",
    "Import",
    "ImportPart",
    "ImportStep",
    "Job",
    "LifeEvent",
    "MachineType",
    "PendingScore",
    "Reading",
    "Token",
    "User",
]
