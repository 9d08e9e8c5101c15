"""Writes this version's small backup of simulated data: `python -m tests.stored`.

Run it once for each release. Never write a released version's file again.
"""

import lzma
import os
from importlib.metadata import version
from pathlib import Path

import django

if __name__ == "__main__":
    os.environ.pop("DATABASE_URL", None)
    os.environ.pop("REDIS_URL", None)
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # Which makes a home of its own.
    django.setup()
    from django.conf import global_settings, settings

    from forgewatch_site.operations.backup import back_up
    from forgewatch_site.runtime.install import bring_up_to_date
    from tests.stored.plant import build

    settings.PASSWORD_HASHERS = global_settings.PASSWORD_HASHERS  # As a plant has them.
    bring_up_to_date()
    build()
    back_up(backup := settings.HOME / "backup", print)
    target = Path(__file__).with_name(f"{version('forgewatch')}.sqlite3.xz")
    target.write_bytes(lzma.compress(backup.read_bytes()))
    print(f"Wrote {target.name}: {target.stat().st_size:,} bytes.")
