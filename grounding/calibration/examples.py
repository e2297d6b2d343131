"""Labelled videos, and the further cases that can be made from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from grounding.moments import Span
from grounding.samples import Query, Timeline

_MOST_JOINED_SECONDS = 1800.0


@dataclass(frozen=True)
class LabelledVideo:
    timeline: Timeline
    queries: Sequence[Query]
    # Each query's true windows.
    truths: Sequence[tuple[Span, ...]]
    fold: int = 0


def absent_sentences() -> list[str]:
    """Nonsense and rare sights, written by a language model. Hardly any video shows them."""
    return files(__package__).joinpath("absent.txt").read_text(encoding="utf-8").splitlines()


def joined(videos: Sequence[LabelledVideo], every: int) -> LabelledVideo:
    """One long video, with one in `every` of the queries that belong to one place only."""
    starts = np.cumsum([0.0, *(video.timeline.duration_seconds for video in videos)])
    parts = [(video, start) for video, start in zip(videos, starts, strict=False) if start < _MOST_JOINED_SECONDS]
    timeline = Timeline(
        np.concatenate([video.timeline.rows for video, _ in parts]),
        np.concatenate([video.timeline.spans_seconds + start for video, start in parts]),
        float(starts[len(parts)]),
    )
    counts = Counter(query.text for video, _ in parts for query in video.queries)
    # Words about a place in one of the parts say nothing of a place in the whole, so the text is left out.
    labels = [
        (Query(vector=query.vector), tuple((first + start, last + start) for first, last in truth))
        for video, start in parts
        for query, truth in zip(video.queries, video.truths, strict=True)
        if counts[query.text] == 1
    ][::every]
    return LabelledVideo(timeline, [query for query, _ in labels], [truth for _, truth in labels], videos[0].fold)
