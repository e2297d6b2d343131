"""What every source of timed text gives."""

from typing import NamedTuple


class Line(NamedTuple):
    """Words, and when they are said or shown, on the picture's clock."""

    start_seconds: float
    end_seconds: float
    text: str
    # The start and end of each word of `text.split()`, where the source times its words.
    word_spans: tuple[tuple[float, float], ...] = ()
