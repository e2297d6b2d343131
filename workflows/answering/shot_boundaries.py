"""A refiner that moves a moment's ends from the edges of rows onto the frames where the shot changes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from extractors.errors import VideoError
from grounding.zero_shot import unit
from workflows.answering.candidates import Candidate, Stretch
from workflows.workspace.context import Context

# Each end costs decoding from a key frame, so after the best moment only a few likely ones are looked at.
_MOST_REFINED = 5
_LEAST_SCORE = 0.25
# And only where the rows change by this many times their median change.
_LEAST_CHANGE = 1.5
_LONGEST_GAP_SECONDS = 4.0
# Answers come in steps of about a second, also where the rows are finer.
_NEAR_SECONDS = 0.499


class ShotBoundaries:
    def __init__(self, context: Context) -> None:
        self._decoder = context.decoder()
        self._found: dict[tuple[str, float, float], float | None] = {}

    def refine(self, query: str, ranked: Sequence[Candidate]) -> list[Candidate]:
        refined = list(ranked)
        for place, candidate in enumerate(ranked[:_MOST_REFINED]):
            moment, stretch = candidate.moment, candidate.stretch
            if stretch.features.video.file and (place == 0 or moment.score >= _LEAST_SCORE):
                start, end = self._boundaries(stretch, (moment.start_seconds, moment.end_seconds))
                if start < end:
                    refined[place] = replace(candidate, moment=replace(moment, start_seconds=start, end_seconds=end))
        return refined

    def _boundaries(self, stretch: Stretch, ends_seconds: Sequence[float]) -> list[float]:
        rows, spans = unit(stretch.timeline.rows), stretch.timeline.spans_seconds + stretch.start_seconds
        if len(rows) < 2:
            return list(ends_seconds)
        centres, changes = spans.mean(axis=1), 1 - np.einsum("td,td->t", rows[:-1], rows[1:])
        stands_out = (changes > _LEAST_CHANGE * np.median(changes)) & (np.diff(centres) <= _LONGEST_GAP_SECONDS)
        boundaries = []
        for end in ends_seconds:
            near = np.flatnonzero(stands_out & (np.abs(spans[:-1, 1] - end) < _NEAR_SECONDS))
            before = near[changes[near].argmax()] if len(near) else None
            cut = None if before is None else self._cut(stretch, *centres[before : before + 2].tolist())
            boundaries.append(cut or end)
        return boundaries

    def _cut(self, stretch: Stretch, after_seconds: float, before_seconds: float) -> float | None:
        video = stretch.features.video
        if (key := (video.id, after_seconds, before_seconds)) not in self._found:
            with suppress(VideoError):
                self._found[key] = self._decoder.find_shot_boundary(video.path, after_seconds, before_seconds)
        return self._found.get(key)
