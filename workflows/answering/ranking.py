"""One ranking from the answers of every track and every stretch."""

from collections.abc import Sequence
from dataclasses import replace

from grounding.moments import Answer
from grounding.text_search import fuse
from workflows.answering.candidates import Candidate, Stretch
from workflows.answering.wanted import Wanted

# Of the shorter of two moments, the share that lies in the other when they are the same one.
_SAME_MOMENT = 0.5


def rank(answers: Sequence[tuple[Stretch, Answer]], wanted: Wanted, count: int) -> list[Candidate]:
    """The best `count` moments in their videos' own time, each of them once."""
    earliest, latest = wanted.within_seconds
    candidates = []
    places = [(stretch.video.id, stretch.start_seconds) for stretch, _ in answers]
    for (stretch, _), answer in zip(answers, fuse([answer for _, answer in answers], places), strict=True):
        for moment in answer.moments:
            offset = stretch.start_seconds if moment.track == "picture" else 0.0
            start, end = max(offset + moment.start_seconds, earliest), min(offset + moment.end_seconds, latest)
            if start < end:
                candidates.append(Candidate(replace(moment, start_seconds=start, end_seconds=end), stretch, answer))
    ranked: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.moment.score):
        if len(ranked) < count and not any(_is_repeat(candidate, other) for other in ranked):
            ranked.append(candidate)
    return ranked


def _is_repeat(first: Candidate, second: Candidate) -> bool:
    """Two tracks, or two overlapping stretches of one video, may each hold the moment."""
    if first.answer is second.answer or first.stretch.video.id != second.stretch.video.id:
        return False
    a, b = first.moment, second.moment
    shared = min(a.end_seconds, b.end_seconds) - max(a.start_seconds, b.start_seconds)
    return shared > _SAME_MOMENT * min(a.end_seconds - a.start_seconds, b.end_seconds - b.start_seconds)
