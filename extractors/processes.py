"""Child processes that leave Ctrl-C to their parent and never outlive it, on every platform."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import psutil

_POLL_SECONDS = 0.25

# Arguments for `subprocess.Popen` that keep the terminal's Ctrl-C from the child.
DETACHED: dict[str, Any]
if sys.platform == "win32":
    DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    DETACHED = {"start_new_session": True}


def lower_priority() -> None:
    """Of this process, and of the threads and processes that it starts from now on."""
    with suppress(psutil.AccessDenied):  # It is lower already.
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))


def end_with(parent_pid: int) -> None:
    """End this process, without any clean-up, as soon as that one has ended.

    The parent must pass its own id: on Windows, `os.getppid` may name a virtual environment's launcher.
    """
    threading.Thread(target=_exit_after, args=(parent_pid,), name="parent watcher", daemon=True).start()


def _exit_after(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        # `parent.wait` would go on waiting for a dead process that nobody has reaped.
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    os._exit(1)
