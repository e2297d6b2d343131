"""One ranking from the answers of every track and every stretch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from grounding.moments import Answer
from grounding.text_search import fuse
from workflows.answering.candidates import Candidate, Stretch
from workflows.answering.wanted import Wanted

# Of the shorter of two moments, the share that lies in the other when they are the same one.
_SAME_MOMENT = 0.5


def rank(answers: Sequence[tuple[Stretch, Answer]], wanted: Wanted, count: int, most_per_video: int) -> list[Candidate]:
    """The best `count` moments in their videos' own time, each of them once. Those that don't fit come last."""
    earliest, latest = wanted.within_seconds
    candidates = []
    places = [(stretch.video.id, stretch.start_seconds) for stretch, _ in answers]
    for (stretch, _), answer in zip(answers, fuse([answer for _, answer in answers], places), strict=True):
        for moment in answer.moments:
            offset = stretch.start_seconds if moment.track == "picture" else 0.0
            start, end = max(offset + moment.start_seconds, earliest), min(offset + moment.end_seconds, latest)
            # A plug-in model may judge only its answer as a whole.
            fits = answer.found if moment.fits is None else moment.fits
            if start < end:
                candidates.append(
                    Candidate(replace(moment, start_seconds=start, end_seconds=end, fits=fits), stretch, answer)
                )
    ranked: list[Candidate] = []
    by_video: defaultdict[str, list[Candidate]] = defaultdict(list)
    for candidate in sorted(candidates, key=lambda each: (each.moment.fits is False, -each.moment.score)):
        own = by_video[candidate.stretch.video.id]
        if len(ranked) < count and len(own) < most_per_video and not any(_is_repeat(candidate, other) for other in own):
            ranked.append(candidate)
            own.append(candidate)
    return ranked


def _is_repeat(first: Candidate, second: Candidate) -> bool:
    """Two tracks, or two overlapping stretches of one video, may each hold the moment."""
    if first.answer is second.answer:
        return False
    a, b = first.moment, second.moment
    shared = min(a.end_seconds, b.end_seconds) - max(a.start_seconds, b.start_seconds)
    return shared > _SAME_MOMENT * min(a.end_seconds - a.start_seconds, b.end_seconds - b.start_seconds)
