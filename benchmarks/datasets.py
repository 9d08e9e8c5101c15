"""Finds the public data sets. docs/contributing.md says where they come from."""

import os
import sys
from pathlib import Path


def dataset(name: str) -> Path:
    path = Path(os.environ.get("FORGEWATCH_DATASETS", "")) / name
    if not path.exists():
        sys.exit(f"Set FORGEWATCH_DATASETS to a folder that holds {name}.")
    return path
