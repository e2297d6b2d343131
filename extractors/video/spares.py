"""An idle decoding process, handed from one step of a command to the next, since starting one takes 0.3 s."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from extractors.video.connection import Connection


class Spares:
    def __init__(self) -> None:
        self._lock, self._keepers = threading.RLock(), 0
        self._spare: Connection | None = None

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Outside of this, no process is kept."""
        with self._lock:
            self._keepers += 1
        try:
            yield
        finally:
            with self._lock:
                self._keepers -= 1
                if not self._keepers and (child := self.take()):
                    child.kill()

    def offer(self, child: Connection) -> bool:
        """Whether it was taken."""
        with self._lock:
            if self._keepers and not self._spare:
                self._spare = child
            return self._spare is child

    def take(self) -> Connection | None:
        with self._lock:
            child, self._spare = self._spare, None
        return child if child and child.running else None


SPARES = Spares()
