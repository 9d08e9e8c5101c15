"""Ends a process when its parent has been killed, so that no orphan keeps the port or the work.

`python -m forgewatch_site.lifeline MODULE ...` runs a module until standard input closes.
"""

import multiprocessing
import os
import runpy
import signal
import sys
import time
from collections.abc import Callable
from threading import Thread

GRACE_SECONDS = 8  # Docker kills after 10. Work that is cut short is picked up by the sweep.


def follow_parent() -> None:
    """For a web worker: Granian leaves them running when its main process is killed."""
    if parent := multiprocessing.parent_process():
        _end_after(parent.join)


def _end_after(wait: Callable[[], object]) -> None:
    def end() -> None:
        wait()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    Thread(target=end, daemon=True).start()


if __name__ == "__main__":
    _end_after(lambda: os.read(sys.stdin.fileno(), 1))
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
