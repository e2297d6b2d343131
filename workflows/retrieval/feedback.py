"""The user's word on a query's hits: labelled moments come first, wrong ones go, and the rest are ranked again."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from grounding.arrays import sigmoid, unit
from grounding.moments import Span
from workflows.options import MOST_MOMENTS, SearchOptions
from workflows.retrieval.facts import Fact
from workflows.retrieval.results import Match, Result, SearchResult

# With verdicts, this many more hits are ranked, since those that resemble a right one may lie further down.
_MORE_HITS = 30
# What a hit's logit gains by its cosine with the nearest right moment, and loses by that with the nearest wrong one.
_PULL, _PUSH = 4.0, 3.0

# The mean row of a span of the video with this path, if it has features.
Look = Callable[[str, Span], np.ndarray | None]


@dataclass(frozen=True)
class _Widened(SearchOptions):
    per_video: int = MOST_MOMENTS

    def most_per_video(self, videos: int) -> int:
        return self.per_video


@dataclass(frozen=True)
class Feedback:
    facts: Sequence[Fact]
    look: Look
    # A moment that hits should resemble, and that is itself left out.
    example: Fact | None = None

    def __bool__(self) -> bool:
        return bool(self.facts or self.example)

    @property
    def _judged(self) -> list[Fact]:
        return [fact for fact in (*self.facts, self.example) if fact and fact.row.correct is not None]

    def widened(self, options: SearchOptions, videos: int) -> SearchOptions:
        """Options for enough hits that the usual number is left afterwards."""
        if options.all:
            return options
        in_videos = Counter(fact.video.id for fact in (*self.facts, self.example) if fact)
        top = min(options.count + in_videos.total() + _MORE_HITS * bool(self._judged), MOST_MOMENTS)
        per_video = options.most_per_video(videos) + max(in_videos.values(), default=0)
        return replace(_Widened(**asdict(options)), top=top, per_video=per_video)

    def applied(
        self, result: Result | SearchResult, options: SearchOptions, durations: dict[str, float]
    ) -> tuple[tuple[Match, ...], bool | None]:
        """The matches, and whether one fits. `durations` has all the searched videos, by path."""
        known, query = [*self.facts, *filter(None, [self.example])], result.query
        hits = [
            hit
            for hit in result.matches
            if not any(own.video.path == hit.video and own.covers(_span(hit)) for own in known)
        ]
        if self._judged and hits:
            hits = self._ranked_again(hits, keeps_verdicts=options.all)
        start, end = options.within_seconds
        matches = [
            Match(video=fact.video.path, moment=fact.moment, query=query, duration_seconds=durations[fact.video.path])
            for fact in self.facts
            if fact.row.correct is not False and fact.span[0] < end and fact.span[1] > start
            if not (self.example and self.example.video == fact.video and self.example.covers(fact.span))
        ]
        places, most = Counter[str](), options.most_per_video(len(durations))
        for hit in hits:
            places[hit.video] += 1
            matches += [hit] if places[hit.video] <= most and hit.moment.score >= (options.min_score or 0) else []
        kept = matches if options.all and options.top is None else matches[: options.count]
        found = any(match.moment.fits for match in kept) or (None if result.found is None else False)
        return tuple(replace(match, rank=rank) for rank, match in enumerate(kept, 1)), found

    def _ranked_again(self, hits: Sequence[Match], keeps_verdicts: bool) -> list[Match]:
        look = self.look
        judged = [(fact.row.correct, look(fact.video.path, fact.span)) for fact in self._judged]
        rows = {place: row for place, hit in enumerate(hits) if (row := look(hit.video, _span(hit))) is not None}
        # All hits share the query's subject, so only what sets them apart is compared.
        centre, gains = (
            np.mean([*rows.values(), *(row for _, row in judged if row is not None)] or [np.zeros(1)], axis=0),
            0.0,
        )
        for verdict, weight in ((True, _PULL), (False, -_PUSH)):
            if rows and (own := [row for correct, row in judged if correct is verdict and row is not None]):
                cosines = unit(np.array([*rows.values()]) - centre) @ unit(np.array(own) - centre).T
                gains = gains + weight * cosines.max(axis=1).clip(min=0)
        scores = np.clip([hit.moment.score for hit in hits], 1e-4, 1 - 1e-4)
        logits = np.log(scores / (1 - scores))
        logits[list(rows)] += gains
        least = min((hit.moment.score for hit in hits if hit.moment.fits), default=1.0) - 1e-4
        moments = (
            replace(own, score=score, fits=own.fits if keeps_verdicts or own.fits is None else score >= least)
            for own, score in zip((hit.moment for hit in hits), sigmoid(logits).tolist(), strict=True)
        )
        ranked = (replace(hit, moment=moment) for hit, moment in zip(hits, moments, strict=True))
        return sorted(ranked, key=lambda hit: -hit.moment.score)


def _span(match: Match) -> Span:
    return match.moment.start_seconds, match.moment.end_seconds
