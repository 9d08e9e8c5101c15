from fleet.models.accounts import Token, User
from fleet.models.actors import Actor
from fleet.models.imports import Import, ImportPart, ImportStep, StepExtent
from fleet.models.jobs import Job
from fleet.models.machines import Device, DeviceAlias, MachineType
from fleet.models.places import Area, Line, Site
from fleet.models.site_limits import SiteLimit
from fleet.models.submissions import Submission
from fleet.models.telemetry import FailureRecord, LifeEvent, PendingScore, Reading

__all__ = [
    "Actor",
    "Area",
    "Device",
    "DeviceAlias",
    "FailureRecord",
    "Import",
    "ImportPart",
    "ImportStep",
    "Job",
    "LifeEvent",
    "Line",
    "MachineType",
    "PendingScore",
    "Reading",
    "Site",
    "SiteLimit",
    "StepExtent",
    "Submission",
    "Token",
    "User",
]
