"""How much room is left where forgewatch writes."""

import shutil
from contextlib import suppress
from pathlib import Path

from django.conf import settings


def nearly_full() -> dict[str, int]:
    """The free bytes of each such disk, by what it holds."""
    found: dict[int, tuple[str, int]] = {}
    for holding, folder in ("data", settings.HOME), ("backups", settings.BACKUP_FOLDER):
        with suppress(OSError):  # No backup yet, or one that fails and says why.
            usage = shutil.disk_usage(folder)
            if usage.free < min(settings.DISK_RESERVE_BYTES, usage.total / 10):
                found.setdefault(Path(folder).stat().st_dev, (holding, usage.free))
    return dict(found.values())
