"""Ends a process when its parent has been killed, so that no orphan keeps the port or the work.

`python -m forgewatch_site.runtime.parent_watchdog LOCK MODULE ...` runs a module for as long as
the parent holds the file lock. A pipe would be simpler, but on Windows importing NumPy hangs while
another thread reads standard input.
"""

import multiprocessing
import os
import runpy
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

from filelock import FileLock

GRACE_SECONDS = 8  # Docker kills after 10. Work that is cut short is picked up by the sweep.
POLL_SECONDS = 0.25


def follow_parent() -> None:
    """For a web worker: Granian leaves them running when its main process is killed."""
    if parent := multiprocessing.parent_process():
        _end_after(parent.join)


def _wait_for_release(lock: Path) -> None:
    with FileLock(lock).acquire(poll_interval=POLL_SECONDS):
        pass
    with suppress(OSError):  # Another child may have it open.
        lock.unlink()


def _end_after(wait: Callable[[], object]) -> None:
    def end() -> None:
        wait()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    Thread(target=end, daemon=True).start()


if __name__ == "__main__":
    parents_lock = Path(sys.argv[1])
    _end_after(lambda: _wait_for_release(parents_lock))
    del sys.argv[:2]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
