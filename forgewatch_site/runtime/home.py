"""The home folder, which holds all writable state."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

REAL_PLANT_SETTINGS = (
    "DATABASE_URL",
    "REDIS_URL",
    "FORGEWATCH_SECRET_KEY",
    "FORGEWATCH_BACKUP_FOLDER",
    "FORGEWATCH_OIDC_ISSUER",
)


def locate() -> Path:
    chosen = os.environ.get("FORGEWATCH_HOME")
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("forgewatch")


def create() -> Path:
    home = locate()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def private_file(path: Path) -> Path:
    """Create `path` for its owner alone, before a library creates it for everyone."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


def secret_key(home: Path) -> str:
    path = private_file(home / "secret-key")
    with FileLock(home / "secret-key.lock"):
        if not path.stat().st_size:
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()


def switch_to_demo() -> None:
    """Point this process and its children away from every store of real data."""
    os.environ["FORGEWATCH_HOME"] = str(create() / "demo")
    os.environ["FORGEWATCH_DEMO"] = "1"
    for name in REAL_PLANT_SETTINGS:
        os.environ.pop(name, None)
