"""The best answer so far, for someone who is waiting for extraction."""

from collections.abc import Sequence
from functools import partial

from grounding.timecodes import format_clock
from workflows.answering.candidates import Stretch
from workflows.answering.localizer import EncodedQuery, Localizer
from workflows.answering.results import Match
from workflows.answering.wanted import Wanted
from workflows.features.partial import PartialFeatures
from workflows.workspace.context import Context

MOST_EARLY_ANSWERS = 3


class EarlyAnswers:
    """Says each query's best moment so far, whenever that changes."""

    def __init__(
        self, context: Context, localizer: Localizer, queries: Sequence[EncodedQuery], wanted: Wanted, with_videos: bool
    ) -> None:
        self._progress, self._with_videos = context.progress, with_videos
        self._queries = queries[:MOST_EARLY_ANSWERS] if context.progress.shows_early_answers else []
        self._answer = partial(localizer.localize, wanted=Wanted(1, within_seconds=wanted.within_seconds, refine=False))
        # By query and video.
        self._best: dict[str, dict[str, Match]] = {query.text: {} for query in self._queries}
        self._said: dict[str, str] = {}

    def offer(self, *videos: PartialFeatures) -> None:
        for own in videos if self._queries else ():
            stretch = Stretch.of(own.video, own, own.load())
            for result in self._answer([(stretch, query) for query in self._queries]):
                self._best[result.query] |= {match.video: match for match in result.matches}
        for query, matches in self._best.items():
            if match := max(matches.values(), key=lambda match: match.moment.score, default=None):
                place = f"{format_clock(match.moment.start_seconds)} to {format_clock(match.moment.end_seconds)}"
                place += f" in {match.video}" if self._with_videos else ""
                if self._said.get(query) != place:
                    self._said[query] = place
                    self._progress.say(f'Best so far for "{query}": {place}, score {match.moment.score:.2f}.')
