"""A refiner that moves a moment's ends from the edges of rows onto the frames where the shot changes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from extractors.errors import VideoError
from grounding.arrays import unit
from workflows.options import SearchOptions
from workflows.refiners.candidates import Candidate, Refiner, Segment
from workflows.workspace.context import Context
from workflows.workspace.videos import VideoFile

# Without stored boundaries each end costs decoding from a key frame, so only a few likely moments are looked at.
_MOST_REFINED = 5
# And only where the rows change by this many times their median change.
_LEAST_CHANGE = 1.5
_LONGEST_GAP_SECONDS = 4.0
# Answers come in steps of about a second, also where the rows are finer.
_NEAR_SECONDS = 0.499


class ShotBoundaries(Refiner):
    def __init__(self, context: Context) -> None:
        self._decoder = context.decoder()
        self._found: dict[tuple[str, float, float], float | None] = {}

    def refine(self, query: str, ranked: Sequence[Candidate], options: SearchOptions) -> list[Candidate]:
        refined, stored_in = list(ranked), cache(_stored_boundaries)
        for place, candidate in enumerate(ranked):
            moment, segment = candidate.moment, candidate.segment
            if not candidate.ends_on_rows or segment.features is None:
                continue
            start, end = moment.start_seconds, moment.end_seconds
            is_likely = place == 0 or (place < _MOST_REFINED and moment.fits is not False)
            if (stored := stored_in(segment)) is not None:
                start, end = _nearest(stored, start), _nearest(stored, end)
            elif segment.features.video.file and (options.all or is_likely):
                start, end = self._decoded_boundaries(segment.features.video, segment, (start, end))
            if start < end:
                refined[place] = replace(candidate, moment=replace(moment, start_seconds=start, end_seconds=end))
        return refined

    def _decoded_boundaries(self, video: VideoFile, segment: Segment, ends_seconds: Sequence[float]) -> list[float]:
        if segment.timeline is None or len(segment.timeline.rows) < 2:
            return list(ends_seconds)
        rows, spans = unit(segment.timeline.rows), segment.timeline.spans_seconds + segment.start_seconds
        centres, changes = spans.mean(axis=1), 1 - np.einsum("td,td->t", rows[:-1], rows[1:])
        stands_out = (changes > _LEAST_CHANGE * np.median(changes)) & (np.diff(centres) <= _LONGEST_GAP_SECONDS)
        boundaries = []
        for end in ends_seconds:
            near = np.flatnonzero(stands_out & (np.abs(spans[:-1, 1] - end) < _NEAR_SECONDS))
            before = near[changes[near].argmax()] if len(near) else None
            cut = None if before is None else self._cut(video, *centres[before : before + 2].tolist())
            boundaries.append(cut or end)
        return boundaries

    def _cut(self, video: VideoFile, after_seconds: float, before_seconds: float) -> float | None:
        if (key := (video.id, after_seconds, before_seconds)) not in self._found:
            with suppress(VideoError):
                self._found[key] = self._decoder.find_shot_boundary(video.path, after_seconds, before_seconds)
        return self._found.get(key)


def _stored_boundaries(segment: Segment) -> np.ndarray | None:
    """The cuts inside the segment, and its two ends, so that a moment neither leaves it nor lets go of an end."""
    if segment.features is None or segment.timeline is None or (cuts := segment.features.shot_boundaries()) is None:
        return None
    start, end = segment.start_seconds, segment.start_seconds + segment.timeline.duration_seconds
    return np.concatenate([[start, end], cuts[(start < cuts) & (cuts < end)]])


def _nearest(boundaries_seconds: np.ndarray, time_seconds: float) -> float:
    nearest = float(boundaries_seconds[np.abs(boundaries_seconds - time_seconds).argmin()])
    return nearest if abs(nearest - time_seconds) < _NEAR_SECONDS else time_seconds
