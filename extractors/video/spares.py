"""An idle decoding process, handed from one step of a command to the next, since starting one takes 0.3 s."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from extractors.video.connection import Connection


class Spares:
    def __init__(self) -> None:
        self._lock, self._keepers = threading.Lock(), 0
        self._by_threads: dict[int, Connection] = {}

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
                while self._by_threads and not self._keepers:
                    self._by_threads.popitem()[1].kill()

    def offer(self, threads: int, child: Connection) -> bool:
        """Whether it was taken."""
        with self._lock:
            return bool(self._keepers) and self._by_threads.setdefault(threads, child) is child

    def take(self, threads: int) -> Connection | None:
        with self._lock:
            child = self._by_threads.pop(threads, None)
        return child if child and child.running else None


SPARES = Spares()
