"""Results to stdout, and messages and progress to stderr."""

import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import typer

from extractors.errors import Remedy, worded
from grounding.timecodes import format_duration
from pipeline._wording import as_command
from workflows.workspace.progress import Progress

_LOG_EVERY_SECONDS = 15.0
_BAR_AFTER_SECONDS = 0.5


class Terminal(Progress):
    shows_early_answers = True

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._shown_bar: Any = None

    def log(self, level: int, message: str, remedy: Remedy | None) -> None:
        prefix = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(level, "")
        self._hide_bar()
        _print(_harmless(prefix + worded(message, remedy, as_command)), sys.stderr)

    def line(self, text: str = "") -> None:
        """Part of the result for people, which `--json` leaves out."""
        if not self.as_json:
            self._hide_bar()
            _print(_harmless(text), sys.stdout)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
        """`align` has a "<" or ">" for each column. No cell is ever cut or wrapped, so that paths can be copied."""
        cells = [list(header), *([_harmless(str(cell)) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            self.line("  " + "  ".join(f"{c:{a}{w}}" for c, a, w in zip(row, align, widths, strict=True)).rstrip())

    def list_failures(self, heading: str, failures: Sequence[object], most: int | None = None) -> None:
        for failure in failures[:most]:
            self.say(f"{heading}: {failure}")
        if most and len(failures) > most:
            self.say(f"And {len(failures) - most:,} more, which --json lists.")

    def finish(self, result: dict[str, Any], failed: bool = False) -> None:
        if self.as_json:
            _print(json.dumps(result, allow_nan=False), sys.stdout)
        if failed:
            raise typer.Exit(1)

    @contextmanager
    def task(self, name: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
        """A bar on a terminal, and in a log a line now and then."""
        bar = _bar(name, total) if sys.stderr.isatty() else None
        started = logged = time.monotonic()
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done, logged
            done, now = done + amount, time.monotonic()
            rate = done / max(now - started, 1e-6)
            left = format_duration(max(total - done, 0) / max(rate, 1e-9))
            summary = f"{done:,.0f} of {total:,.0f} {unit}, {rate:,.1f} a second, {left} left"
            if bar and now - started > _BAR_AFTER_SECONDS:
                bar.update(bar.task_ids[0], completed=done, summary=summary)
                if bar is not self._shown_bar:
                    self._hide_bar()
                    self._shown_bar = bar
                    bar.start()
            elif not bar and now - logged > _LOG_EVERY_SECONDS:
                logged = now
                self.say(f"{name}: {summary}")

        try:
            yield advance
        finally:
            self._hide_bar()

    def _hide_bar(self) -> None:
        """Text would run into it. Its task's next step shows it again."""
        if bar := self._shown_bar:
            self._shown_bar = None
            bar.stop()


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        # The reader has gone, as `head` does. The work goes on, and the rest is printed to nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _harmless(text: str) -> str:
    """A file's name or a query may hold a terminal's control codes."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _bar(name: str, total: float) -> Any:
    from rich import progress
    from rich.console import Console

    columns = name, progress.BarColumn(bar_width=20), "{task.fields[summary]}"
    bar = progress.Progress(
        *columns, console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=False
    )
    bar.add_task(name, total=total, summary="")
    return bar
