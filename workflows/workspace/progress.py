"""How a stage tells whoever started it what is going on."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from extractors.errors import Remedy


class Progress:
    """Says nothing. The command line, Python and the page each show it their own way."""

    # Whether someone is waiting who would like to be told the best answer so far.
    shows_early_answers = False

    def say(self, message: str, remedy: Remedy | None = None) -> None:
        self.log(logging.INFO, message, remedy)

    def warn(self, message: str, remedy: Remedy | None = None) -> None:
        self.log(logging.WARNING, message, remedy)

    def log(self, level: int, message: str, remedy: Remedy | None) -> None:
        """Show a line, at one of the levels of `logging`."""

    @contextmanager
    def task(self, name: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
        """Work of a known size. Yields a function to call with each amount done."""
        yield lambda amount: None


SILENT = Progress()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
