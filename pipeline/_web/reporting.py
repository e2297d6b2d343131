"""Progress as the page shows it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from extractors.errors import Remedy, worded
from pipeline._wording import as_page
from workflows.workspace.progress import Progress


class Reported(Progress):
    """Calls `report` with a line as `log`, or with the fields of an `Activity`."""

    def __init__(self, report: Callable[..., object]) -> None:
        self._report = report
        # A download may happen within another task, which is shown again after it.
        self._open: list[dict[str, Any]] = []

    def log(self, level: int, message: str, remedy: Remedy | None) -> None:
        self._report(log=worded(message, remedy, as_page), level=level)

    @contextmanager
    def task(self, name: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
        started, done, fields = time.monotonic(), 0.0, dict[str, Any](task=name)

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            left = max(total - done, 0) * (time.monotonic() - started) / done if done and total else None
            fields.update(share_done=min(done / total, 1.0) if total else None, seconds_left=left)
            self._report(**fields)

        self._open.append(fields)
        try:
            advance(0)
            yield advance
        finally:
            self._open.remove(fields)
            self._report(**(self._open[-1] if self._open else dict.fromkeys(fields)))
