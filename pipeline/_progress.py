"""How Python shows progress: messages to a logger, and long tasks to a callback."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from extractors.errors import Remedy, worded
from pipeline._wording import as_python
from workflows.workspace.progress import Progress


@dataclass(frozen=True)
class ProgressUpdate:
    """How far a task such as "Extracting" has come."""

    task: str
    done: float
    total: float
    unit: str


class LoggedProgress(Progress):
    def __init__(self, callback: Callable[[ProgressUpdate], object] | None) -> None:
        self._callback = callback or (lambda update: None)

    def log(self, level: int, message: str, remedy: Remedy | None) -> None:
        logging.getLogger("pipeline").log(level, "%s", worded(message, remedy, as_python))

    @contextmanager
    def task(self, name: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            self._callback(ProgressUpdate(name, min(done, total), total, unit))

        advance(0)
        yield advance
