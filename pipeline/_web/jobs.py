"""Extraction, training and coding as the page starts them: one at a time, in a process that can be stopped."""

import json
import os
import secrets
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from extractors.processes import DETACHED
from pipeline import InputError
from pipeline._web.schemas import Job

_MOST_LOG_LINES = 200


class Jobs:
    def __init__(self, workspace: Path, compute: dict[str, Any]) -> None:
        self._every_order = {"server": os.getpid(), "workspace": workspace, "compute": compute}
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self.latest: Job | None = None

    def start(self, kind: str, **arguments: Any) -> Job:
        order = self._every_order | {"kind": kind, "arguments": arguments}
        with self._lock:
            if self.latest and self.latest.state == "running":
                raise InputError(f"Wait for the {self.latest.kind} job that is running, or stop it.")
            command = [sys.executable, "-P", "-m", "pipeline._web.job_process", json.dumps(order, default=str)]
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, **DETACHED
            )
            self.latest = Job(id=secrets.token_hex(8), kind=kind)
            threading.Thread(target=_follow, args=(self._process, self.latest), daemon=True).start()
            return self.latest

    def close(self) -> None:
        """Stop the job. What it has finished is kept, and starting it again goes on from there."""
        with self._lock:
            if self._process and self.latest and self.latest.state == "running":
                self.latest.state = "stopped"
                # On Windows the job is a child of the environment's launcher.
                with suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(self._process.pid).children() if sys.platform == "win32" else ():
                        child.kill()
                self._process.kill()
                self._process.wait()


def _follow(process: "subprocess.Popen[str]", job: Job) -> None:
    with process:
        for line in process.stdout or ():
            with suppress(ValueError):  # A library may print what it likes.
                for name, value in json.loads(line).items():
                    setattr(job, name, [*job.log, value][-_MOST_LOG_LINES:] if name == "log" else value)
        status = process.wait()
    if job.state == "running":
        job.error = job.error or (f"The job ended unexpectedly, with status {status}." if status else None)
        job.state = "failed" if job.error else "done"
