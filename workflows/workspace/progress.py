"""How a stage tells whoever started it what is going on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


class Progress:
    """Says nothing. The command line and the web page each show it their own way."""

    def say(self, message: str) -> None:
        """A line that a person would want to read."""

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
