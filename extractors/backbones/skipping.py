"""The fast mode of single-frame backbones: compute where the picture changed, and blend the rows between.

Every third frame is computed. A frame between is skipped only if it looks like a computed frame on one side, and its
row then leans to that side. So a cut stays where it is, and a picture that shows for one row alone is still computed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

_MOST_ROWS_SKIPPED = 2
_THUMBNAIL_CELLS = 8
# The mean difference of two thumbnails, on a scale of 0 to 1, below which frames look alike. 98% of cuts lie above it.
_ALIKE_BELOW = 0.1


@dataclass
class SkipPlan:
    """Some rows of a video: the frames to compute, and each row's span and how it is made of them."""

    frames: list[np.ndarray] = field(default_factory=list)
    spans_seconds: list[np.ndarray] = field(default_factory=list)
    # The frames before and after a row, and the later one's share. Frame -1 is the last of the plan before.
    blends: list[tuple[int, int, float]] = field(default_factory=list)

    @property
    def computed(self) -> list[int]:
        """The places of the rows that are not blends."""
        return [place for place, (before, after, _) in enumerate(self.blends) if before == after]


@dataclass(frozen=True)
class _Row:
    frame: np.ndarray
    span_seconds: np.ndarray
    thumbnail: np.ndarray

    def distance(self, other: "_Row") -> float:
        return float(np.abs(self.thumbnail - other.thumbnail).mean()) + 1e-6


def plan_rows(frames_and_spans: Iterable[tuple[np.ndarray, np.ndarray]], batch_size: int) -> Iterator[SkipPlan]:
    """One video's plans, each with about `batch_size` frames to compute. No row's value depends on that size."""
    plan = SkipPlan()
    computed: _Row | None = None
    waiting: list[_Row] = []
    for frame, span in frames_and_spans:
        waiting.append(_Row(frame, span, _thumbnail(frame)))
        if computed is None or len(waiting) > _MOST_ROWS_SKIPPED:
            _add(plan, computed or waiting[0], waiting)
            computed, waiting = waiting[-1], []
        if len(plan.frames) >= batch_size:
            yield plan
            plan = SkipPlan()
    if computed and waiting:
        _add(plan, computed, waiting)
    if plan.frames:
        yield plan


class Blender:
    """Makes one video's rows from the computed ones, plan after plan."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None

    def __call__(self, plan: SkipPlan, computed: np.ndarray) -> np.ndarray:
        known = [*computed, computed[0] if self._last is None else self._last]
        self._last = computed[-1]
        return np.stack([(1 - share) * known[before] + share * known[after] for before, after, share in plan.blends])


def _add(plan: SkipPlan, before: _Row, rows: list[_Row]) -> None:
    """Plans the `rows` that follow the computed row `before`. The last of them is always computed."""
    *between, after = rows
    distances = [(row.distance(before), row.distance(after)) for row in between]
    if any(min(pair) >= _ALIKE_BELOW for pair in distances):
        _add(plan, before, rows[:1])
        _add(plan, rows[0], rows[1:])
        return
    index = len(plan.frames)
    plan.frames.append(after.frame)
    plan.spans_seconds += [row.span_seconds for row in rows]
    plan.blends += [(index - 1, index, back**2 / (back**2 + ahead**2)) for back, ahead in distances]
    plan.blends.append((index, index, 1.0))


def _thumbnail(frame: np.ndarray) -> np.ndarray:
    height, width = (side // _THUMBNAIL_CELLS for side in frame.shape[:2])
    whole_cells = frame[: height * _THUMBNAIL_CELLS, : width * _THUMBNAIL_CELLS]
    strips = whole_cells.reshape(_THUMBNAIL_CELLS, height, -1).mean(axis=1, dtype=np.float32)
    return strips.reshape(_THUMBNAIL_CELLS, _THUMBNAIL_CELLS, width, 3).mean(axis=2) / 255
