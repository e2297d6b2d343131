"""An annotation, and the clean-up that the field applies to a file of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from grounding.errors import GroundingError
from grounding.moments import Span

_MOST_PROBLEMS_SHOWN = 200
_MOST_REPEATS = 20
_LONGEST_CAUSE = 600

TOO_DEEP = "its lists or objects are nested too deeply"


@dataclass(frozen=True)
class Annotation:
    """A query, and where in a video it is true."""

    video: str
    query: str
    # Empty only in a test file that is published without its labels.
    windows: tuple[Span, ...]
    # Where to find it in its file, such as "line 7".
    place: str
    duration_seconds: float | None = None
    # The id of the video's content, where a table has a `content_id` column.
    video_id: str | None = None
    # The header and the cell, both as typed, of each named column that a table has beside those that are read.
    extra: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    # QVHighlights' `qid`, and for each rated clip its number and each annotator's rating.
    query_id: int | str | None = field(default=None, compare=False)
    ratings: tuple[tuple[int, tuple[float, ...]], ...] = field(default=(), compare=False, repr=False)
    # Whether a workbook's hours and minutes were read as minutes and seconds.
    may_be_hours: bool = field(default=False, compare=False, repr=False)
    # A verdict on a hit. Unlike a plain label, it says nothing of the rest of its video.
    correct: bool | None = None
    # The time of a point event, whose window is the second around it.
    point_seconds: float | None = None

    @property
    def is_point(self) -> bool:
        return self.point_seconds is not None

    @property
    def is_unchecked(self) -> bool:
        """Whether it is a model's event that nobody has judged."""
        return self.correct is None and self.cell("status") == "predicted"

    def as_typed(self, window: Span) -> Span:
        return window if self.point_seconds is None else (self.point_seconds, self.point_seconds)

    def cell(self, title: str) -> str:
        return next((cell.strip().lower() for own, cell in self.extra if own.strip().lower() == title), "")

    def number(self, title: str, default: float) -> float:
        """A row that was added by hand has no rank or score, and needs none."""
        with suppress(GroundingError):
            return as_number(self.cell(title).replace(",", "."), title)
        return default


@dataclass(frozen=True)
class AnnotationFile:
    path: Path
    rows: tuple[Annotation, ...]
    # What the reader had to assume.
    notes: tuple[str, ...] = ()
    # The hits that were judged wrong. `read_files` takes them out of `rows`.
    wrong: tuple[Annotation, ...] = ()

    def check_times(self, duration_of: Callable[[str], float | None]) -> None:
        """Refuse times that were read as minutes and seconds, if the videos are long enough for hours and minutes."""
        doubted = [row for row in self.rows if row.may_be_hours and duration_of(row.video)]
        if doubted and all(60 * row.windows[0][0] < (duration_of(row.video) or 0) for row in doubted):
            typed = "{}:{:02}".format(*divmod(round(doubted[0].windows[0][1]), 60))
            raise GroundingError(
                f"{self.path}, {doubted[0].place}: {typed} may be minutes and seconds or, as Excel stores it, hours and"
                f" minutes, and the video is long enough for both. Write 0:{typed} or {typed}:00, in a cell that"
                " shows seconds."
            )


@dataclass(frozen=True)
class Cleaned:
    rows: tuple[Annotation, ...]
    # For each kept row, its position among the rows that were read.
    positions: tuple[int, ...]
    clamped: int
    dropped: tuple[Annotation, ...]


def clean(rows: Sequence[Annotation], duration_of: Callable[[str], float | None] = lambda video: None) -> Cleaned:
    """Clamp windows to their video and drop those left empty. A file's own durations come before `duration_of`."""
    kept, positions, dropped, clamped = [], [], [], 0
    for position, row in enumerate(rows):
        duration = row.duration_seconds or duration_of(row.video)
        inside = [(max(start, 0.0), min(end, duration or math.inf)) for start, end in row.windows]
        if (windows := tuple((start, end) for start, end in inside if start < end)) or not row.windows:
            clamped += windows != row.windows
            kept.append(replace(row, windows=windows, duration_seconds=duration))
            positions.append(position)
        else:
            dropped.append(row)
    return Cleaned(tuple(kept), tuple(positions), clamped, tuple(dropped))


class Problems:
    """Gathers a file's bad rows, so that a person can mend them all in one go, and notes on what was assumed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._found: list[tuple[str, str]] = []
        self._notes: dict[str, None] = {}

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._notes)

    def note(self, text: str) -> None:
        self._notes[f"{self._path}: {text}"] = None

    def left_out(self, what: str, places: Sequence[str]) -> None:
        if places:
            self.note(f"left out {what}: {len(places):,}, the first at {places[0]}.")

    def video_from_file_name(self) -> str:
        """The video of a format that names none."""
        self.note(f"it names no video, so its labels are put on {self._path.stem!r}. Name the file after its video.")
        return self._path.stem

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except GroundingError as error:
            cause, half = str(error), _LONGEST_CAUSE // 2
            self._found.append((place, cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:half]}…{cause[-half:]}"))
        except RecursionError:
            self._found.append((place, TOO_DEEP))

    def raise_any(self) -> None:
        lines = []
        for cause, group in groupby(self._found, key=lambda problem: problem[1]):
            places = [place for place, _ in group]
            if len(places) > _MOST_REPEATS:
                places = [f"{len(places):,} rows, from {places[0]} to {places[-1]}"]
            lines += [f"{place}: {cause}" for place in places]
        if len(lines) == 1:
            raise GroundingError(f"{self._path}, {lines[0]}")
        if lines:
            hidden = len(lines) - _MOST_PROBLEMS_SHOWN
            lines = lines[:_MOST_PROBLEMS_SHOWN] + ([f"and {hidden:,} more"] if hidden > 0 else [])
            raise GroundingError("\n  ".join([f"{self._path} has {len(self._found):,} bad rows:", *lines]))


def as_number(value: object, name: str) -> float:
    """A finite number from a published format, where signs and order are left to `clean`."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := float(value)):
                return number
    raise GroundingError(f"{name} is missing" if value is None else f"{name} is {value!r}, not a number")


def as_positive(value: object, name: str) -> float:
    if (number := as_number(value, name)) <= 0:
        raise GroundingError(f"{name} is {value!r}, and must be above 0")
    return number


def as_span(value: object) -> Span:
    if not isinstance(value, list) or len(value) != 2:
        raise GroundingError(f"{value!r} is not a [start, end] pair")
    return as_number(value[0], "start"), as_number(value[1], "end")


def as_text(value: object, name: str) -> str:
    if value is None or (isinstance(value, str) and not value.strip()):
        raise GroundingError(f"the {name} is empty")
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise GroundingError(f"the {name} is {value!r}, not text")
    return str(value).strip()
