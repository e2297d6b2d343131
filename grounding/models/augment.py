"""Data augmentation: random windows of long videos, and moved moments, so that a model can't memorize positions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from grounding.models.pooling import pool
from grounding.models.windows import crop
from grounding.moments import Span
from grounding.samples import Sample, Timeline

if TYPE_CHECKING:
    from grounding.models.base import ModelSettings

# Windows without the moment teach a model low scores, which is what lets scores compare across windows.
_EMPTY_WINDOW_SHARE = 0.25
_BETWEEN_VIDEOS_SHARE = 0.5


def draw_sample(
    samples: Sequence[Sample], index: int, settings: "ModelSettings", augment: float, rng: np.random.Generator
) -> Sample:
    """Sample `index`, pooled; cropped if it is longer than a window, and moved with probability `augment`."""
    original = samples[index]
    window = settings.window_seconds
    sample = crop_window(original, window, rng, empty=rng.random() < _EMPTY_WINDOW_SHARE)
    if sample.truth and rng.random() < augment:
        others = []
        if rng.random() < _BETWEEN_VIDEOS_SHARE:
            drawn = (samples[int(other)] for other in rng.integers(len(samples), size=2))
            # The same video would hold the moment a second time, unlabelled.
            foreign = (other for other in drawn if other.truth and not _same_video(other.timeline, original.timeline))
            others = [crop_window(other, window, rng) for other in foreign]
        sample = crop_window(_move(sample, others, rng), window, rng)
    if settings.reads_every_row:
        return sample
    return Sample(pool(sample.timeline, settings.pooling, settings.clips), sample.query, sample.truth)


def _same_video(first: Timeline, second: Timeline) -> bool:
    middle = len(first.rows) // 2
    return len(first.rows) == len(second.rows) and np.array_equal(first.rows[middle], second.rows[middle])


def crop_window(sample: Sample, window_seconds: float, rng: np.random.Generator, empty: bool = False) -> Sample:
    """A window around the centre of a true moment or, if `empty` and there is room, beside it."""
    last_start = sample.timeline.duration_seconds - window_seconds
    if window_seconds == 0 or last_start <= 0:
        return sample
    start = rng.uniform(0.0, last_start)
    if sample.truth:
        first, last = sample.truth[rng.integers(len(sample.truth))]
        room_before, room_after = max(first - window_seconds, 0.0), max(last_start - last, 0.0)
        if empty and room_before + room_after > 0:
            start = rng.uniform(0.0, room_before + room_after)
            start = start if start < room_before else start - room_before + last
        else:
            centre = (first + last) / 2
            start = rng.uniform(*np.clip([centre - window_seconds, centre], 0.0, last_start))
    window = crop(sample.timeline, (start, start + window_seconds))
    inside = ((max(first - start, 0.0), min(last - start, window.duration_seconds)) for first, last in sample.truth)
    return Sample(window, sample.query, tuple((first, last) for first, last in inside if last > first))


def _move(sample: Sample, others: list[Sample], rng: np.random.Generator) -> Sample:
    """Put one true moment at a new place: in its own video or, given `others`, in the first of them.

    A second other video lends a moment as a decoy, so that being out of place doesn't give the true one away.
    """
    timeline = sample.timeline
    truth = sample.truth[rng.integers(len(sample.truth))]
    own = _rows_of(timeline, truth)
    if others:
        rest = others[0].timeline.rows
    else:
        outside = np.ones(len(timeline.rows), dtype=bool)
        for span in sample.truth:
            outside[_rows_of(timeline, span)] = False
        rest = timeline.rows[outside]
    decoys = [other.timeline.rows[_rows_of(other.timeline, other.truth[0])] for other in others[1:] if other.truth]

    # The video keeps about its length, and so the moment its share of it.
    room = max(len(timeline.rows) - (own.stop - own.start), 0)
    decoys = [decoy[: room // 2] for decoy in decoys]
    room -= sum(map(len, decoys))
    rest = rest[(rng.integers(max(len(rest), 1)) + np.arange(min(room, len(rest)))) % max(len(rest), 1)]
    inserts = [timeline.rows[own], *decoys]
    order = rng.permutation(len(inserts))
    gaps = np.split(rest, np.sort(rng.integers(len(rest) + 1, size=len(inserts))))
    pieces = [gaps[0]]
    for insert, gap in zip(order, gaps[1:], strict=True):
        pieces += [inserts[insert], gap]
    rows_before = sum(map(len, pieces[: 2 * int(order.argmin()) + 1]))

    rows = np.concatenate(pieces)
    row_seconds = timeline.duration_seconds / len(timeline.rows)
    moved = Timeline.evenly(rows, len(rows) * row_seconds)
    # The labels are finer than the rows, and keep their place relative to the moment's own rows.
    centre = timeline.spans_seconds[own].mean()
    shift = (rows_before + (own.stop - own.start) / 2) * row_seconds - centre
    start, end = np.clip(np.add(truth, shift), 0.0, moved.duration_seconds).tolist()
    return Sample(moved, sample.query, ((start, end),)) if end > start else sample


def _rows_of(timeline: Timeline, span: Span) -> slice:
    """The rows whose centre lies in `span`, or else the nearest one."""
    centres = timeline.spans_seconds.mean(axis=1)
    first, stop = np.searchsorted(centres, span).tolist()
    if first == stop:
        first = int(np.abs(centres - np.mean(span)).argmin())
    return slice(first, max(stop, first + 1))
