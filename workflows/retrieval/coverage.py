"""Says what an answer from partial features has looked at."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np

from grounding.coarse_to_fine import USUAL_GAP_ROWS
from grounding.timecodes import format_clock
from workflows.features.loading import VideoFeatures
from workflows.features.partial import PartialFeatures
from workflows.retrieval.results import Result, SearchResult
from workflows.workspace.progress import counted, some_of

_SHORTEST_CLOSE_LOOK_ROWS = 8
AnyResult = TypeVar("AnyResult", Result, SearchResult)


def with_coverage(result: AnyResult, videos: Collection[VideoFeatures]) -> AnyResult:
    """With the share of these videos' time that was looked at, and a note that says where."""
    if not (partials := [own for own in videos if isinstance(own, PartialFeatures)]):
        return result
    seen = sum(len(own.kept.numbers) / len(own.kept.spans_seconds) * own.duration_seconds for own in partials)
    partial_seconds, closely = sum(own.duration_seconds for own in partials), ""
    percent = f"{seen / partial_seconds:.0%}"
    if len(videos) > 1:
        what = f"Of {counted(len(partials), 'video')} out of {len(videos):,}, only {percent} was looked at"
    else:
        what, spans = f"Only {percent} of the video was looked at", _close_looks(partials[0])
        closely = f", and every second of {some_of(spans, 4)}" if spans else ""
    note = f"{what}: a frame about every {USUAL_GAP_ROWS} s{closely}. A brief event may be missed."
    share = 1 - (partial_seconds - seen) / sum(own.duration_seconds for own in videos)
    return replace(result, share_seen=share, note=f"{result.note} {note}" if result.note else note)


def _close_looks(features: PartialFeatures) -> list[str]:
    numbers, spans = features.kept.numbers, features.kept.spans_seconds
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    ends = ((spans[run[0], 0], spans[run[-1], 1]) for run in runs if len(run) >= _SHORTEST_CLOSE_LOOK_ROWS)
    return [f"{format_clock(start)} to {format_clock(end)}" for start, end in ends]
