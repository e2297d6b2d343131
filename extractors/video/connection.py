"""The parent's connection to one decoding process."""

import os
import pickle
import queue
import signal
import site
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from extractors.processes import DETACHED
from extractors.video.messages import Finished, Request

_REPLIES_AHEAD = 2
_TICK_SECONDS = 0.1


class Connection:
    """A running decoding process, and a thread that reads its replies a little ahead of the caller."""

    def __init__(self) -> None:
        self._replies: queue.Queue[object] = queue.Queue(_REPLIES_AHEAD)
        self._killed = threading.Event()
        started: Future[subprocess.Popen[bytes]] = Future()
        threading.Thread(target=self._attend, args=(started,), name="decoder replies", daemon=True).start()
        self._process = started.result()

    @property
    def running(self) -> bool:
        return not self._killed.is_set() and self._process.poll() is None

    def send(self, request: Request) -> None:
        assert self._process.stdin is not None
        with suppress(OSError, ValueError):  # It is gone, and `receive` will say how.
            self._process.stdin.write(pickle.dumps(request))
            self._process.stdin.flush()

    def receive(self, patience_seconds: float) -> object:
        """The next reply. The loss of the process is a `Finished` that says how it happened."""
        # Ticks are counted, so that time spent suspended (Ctrl-Z, a closed lid) is not taken for a hang.
        for _ in range(max(1, round(patience_seconds / _TICK_SECONDS))):
            if self._killed.is_set():
                return Finished("decoding was stopped.")
            with suppress(queue.Empty):
                return self._replies.get(timeout=_TICK_SECONDS)
        self.kill()
        return Finished(f"the decoder hung (no progress for {patience_seconds:g} s).")

    def kill(self) -> None:
        self._killed.set()
        self._process.kill()
        # A process blocked on a dead network disk outlasts even SIGKILL.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)

    def _attend(self, started: Future[subprocess.Popen[bytes]]) -> None:
        # Linux ties the child's life to the thread that started it, so that must be this one, which outlives it.
        try:
            process = _start()
        except OSError as error:
            started.set_exception(error)
            return
        started.set_result(process)
        assert process.stdout is not None
        with suppress(OSError), process:
            with suppress(EOFError, pickle.UnpicklingError):
                while not self._killed.is_set():
                    self._deliver(pickle.load(process.stdout))
            process.kill()
        self._deliver(Finished(f"the decoder crashed ({_describe_exit(process.wait())})."))

    def _deliver(self, reply: object) -> None:
        while not self._killed.is_set():
            with suppress(queue.Full):
                return self._replies.put(reply, timeout=_TICK_SECONDS)
        return None


def _start() -> subprocess.Popen[bytes]:
    """With no GPU, one thread of numpy, and this very copy of the package, also where it isn't installed."""
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if (root := str(Path(__file__).parents[2])) not in site.getsitepackages():
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [root, environment.get("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "extractors.video.decoding.worker", str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        **DETACHED,  # Ctrl-C is for the parent, which then ends the child.
    )


def _describe_exit(status: int) -> str:
    return signal.strsignal(-status) or f"signal {-status}" if status < 0 else f"exit status {status}"
