"""Moving a moment's ends from the edges of rows onto the very frames where the video cuts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from extractors.errors import VideoError
from extractors.video import DecoderProcess
from grounding.moments import Moment
from grounding.samples import Timeline
from grounding.zero_shot import unit

# Each end costs decoding from a key frame, so after the best moment only a few likely ones are looked at.
MOST_SHARPENED = 5
_LEAST_SCORE = 0.25
# And only where the rows change by this many times their median change.
_LEAST_CHANGE = 1.5
_LONGEST_GAP_SECONDS = 4.0


class Cuts:
    """One video's cuts, each looked for when a moment first ends near it."""

    def __init__(self, path: Path, timeline: Timeline) -> None:
        self._path = path
        rows, centres = unit(timeline.rows), timeline.spans_seconds.mean(axis=1)
        changes = 1 - np.einsum("td,td->t", rows[:-1], rows[1:])
        stands_out = changes > _LEAST_CHANGE * np.median(changes) if len(changes) else False
        before = np.flatnonzero(stands_out & (np.diff(centres) <= _LONGEST_GAP_SECONDS))
        # By the edge between two rows, the times of the frames that they were made from.
        edges = timeline.spans_seconds[:, 1].tolist()
        self._gaps = {round(edges[row], 4): centres[row : row + 2].tolist() for row in before}
        self._found: dict[float, float | None] = {}

    def sharpen(self, moments: Sequence[Moment], decoder: DecoderProcess, first_rank: int = 1) -> tuple[Moment, ...]:
        sharpened = list(moments)
        for place, moment in enumerate(moments):
            rank = first_rank + place
            if rank == 1 or (rank <= MOST_SHARPENED and moment.score >= _LEAST_SCORE):
                start, end = (self._cut_at(edge, decoder) for edge in (moment.start_seconds, moment.end_seconds))
                sharpened[place] = replace(moment, start_seconds=start, end_seconds=end) if start < end else moment
        return tuple(sharpened)

    def _cut_at(self, edge_seconds: float, decoder: DecoderProcess) -> float:
        edge = round(edge_seconds, 4)
        if gap := self._gaps.pop(edge, None):
            with suppress(VideoError):  # The answer stands without its file.
                self._found[edge] = decoder.find_cut(self._path, *gap)
        return self._found.get(edge) or edge_seconds
