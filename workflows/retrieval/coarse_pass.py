"""An early answer in long, unseen videos: a coarse pass over all of them, and a close look where the queries point."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from extractors.devices import resolve_device
from extractors.errors import Option, Remedy, Stage
from grounding.coarse_to_fine import look_closer
from grounding.timecodes import format_clock
from workflows.extraction.finding import FeatureFinder
from workflows.extraction.partial import PartialExtraction
from workflows.extraction.tracks.subtitles import ensure_streams
from workflows.features.partial import PartialFeatures, PartialStore
from workflows.features.store import FeatureSet
from workflows.options import SearchOptions
from workflows.refiners.candidates import Segment
from workflows.retrieval.localizer import EncodedQuery, Localizer
from workflows.retrieval.models import ZeroShotModel
from workflows.retrieval.results import Match
from workflows.retrieval.selection import Selection
from workflows.workspace.context import Context
from workflows.workspace.videos import VideoFile

# With less video than this for each query, the close looks add up to about as many frames as a fast full pass.
_LEAST_SECONDS_PER_QUERY = 240
_SHORTEST_VIDEO_SECONDS = 30
_MOST_EARLY_ANSWERS = 3


class CoarsePass:
    """Over those of the videos that have no features yet, if the model can answer from a part of their rows."""

    def __init__(
        self, finder: FeatureFinder, selection: Selection, localizer: Localizer, videos: Sequence[VideoFile]
    ) -> None:
        self._context, self._localizer = finder.context, localizer
        target = finder.extraction_target(selection.sets)
        self._target = target if target and _suits(target, localizer) else None
        whole = finder.find(selection.sets, videos) if self._target else {video.id for video in videos}
        self._videos = list({v.id: v for v in videos if v.id not in whole and v.is_on_disk}.values())

    def features(self, queries: Sequence[str], options: SearchOptions) -> dict[str, PartialFeatures]:
        """By id, the videos that are to be answered without a full pass.

        Where a full pass is to follow, the same look gives an early answer, and that pass then reuses its rows.
        """
        context = self._context
        if not (self._target and self._videos):
            return {}
        if not context.compute.may_extract:
            return PartialStore(self._target).searchable(self._videos)
        if not queries or not (context.compute.fast or context.progress.shows_early_answers):
            return {}
        queries = list(dict.fromkeys(queries))
        if not context.compute.fast:
            self._look(queries[:_MOST_EARLY_ANSWERS], options, is_final=False)
            return {}
        return {} if options.all else self._look(queries, options, is_final=True)

    def make_searchable(self) -> None:
        """Make the videos searchable, without any query."""
        if self._target and (durations := self._long_enough(_LEAST_SECONDS_PER_QUERY)):
            with self._extraction(durations) as extraction:
                extraction.coarse_pass(durations)

    def _look(self, queries: Sequence[str], options: SearchOptions, is_final: bool) -> dict[str, PartialFeatures]:
        context, model = self._context, self._localizer.model
        durations = self._long_enough(_LEAST_SECONDS_PER_QUERY * (len(queries) if is_final else 1))
        if not (durations and queries and model):
            return {}
        with self._extraction(durations) as extraction:
            similarity, encoded = model.zero_shot, self._localizer.encode(queries)
            early = _EarlyAnswers(context, self._localizer, encoded, options, with_videos=len(durations) > 1)
            extraction.on_rows = early.offer
            extraction.coarse_pass(durations)
            directions = np.stack([model.direction(query.text, query.inputs) for query in encoded if query.inputs])
            if extraction.kept:
                early.offer(*_most_promising(extraction, similarity, directions))
                _look_closer(context, extraction, similarity, directions, options)
            if extraction.kept and not is_final:
                early.offer(*_most_promising(extraction, similarity, directions))
            found = {id_: extraction.features(id_) for id_ in extraction.kept}
        if found and is_final and extraction.can_save:
            context.progress.say("The rows are kept.", _completing(list(found.values())))
        return found

    def _long_enough(self, least_total_seconds: float) -> dict[str, float]:
        """By id, the durations of the videos that are worth a coarse pass."""
        held, _ = ensure_streams(self._context, self._videos)
        durations = {id_: own.duration_seconds for id_, own in held.items() if own.has_picture}
        durations = {id_: seconds for id_, seconds in durations.items() if seconds >= _SHORTEST_VIDEO_SECONDS}
        if sum(durations.values()) < least_total_seconds:
            return {}
        # A CUDA GPU outruns its decoders, and the full pass runs many of them at once.
        return {} if resolve_device(self._context.compute.device).startswith("cuda") else durations

    def _extraction(self, durations_seconds: dict[str, float]) -> PartialExtraction:
        assert self._target is not None
        return PartialExtraction(self._context, self._target, (v for v in self._videos if v.id in durations_seconds))


def _suits(target: FeatureSet, localizer: Localizer) -> bool:
    sampling = target.kind.recipe.sampling if target.kind.recipe else None
    is_usual = sampling is not None and (sampling.frames_per_window, sampling.stride_seconds) == (1, 1)
    return is_usual and localizer.model is not None and localizer.model.reads_partial_features


def _completing(partials: Sequence[PartialFeatures]) -> Remedy:
    videos = [Option("videos", partials[0].video.path)] if len(partials) == 1 else []
    backbone = Option("backbone", partials[0].feature_set.kind.name)
    return Remedy("{} adds the rest.", Stage("extract", *videos, backbone, Option("fast", True)))


def _look_closer(
    context: Context,
    extraction: PartialExtraction,
    similarity: ZeroShotModel,
    directions: np.ndarray,
    options: SearchOptions,
) -> None:
    """The videos stand end to end. Each one's coarse pass has its first and last row, so no gap spans two."""
    plans = dict(extraction.kept)
    firsts = np.cumsum([0, *(len(kept.spans_seconds) for kept in plans.values())])
    starts, ends = np.concatenate([kept.spans_seconds for kept in plans.values()]).T

    def look(numbers: np.ndarray) -> np.ndarray:
        by_video = zip(plans, np.split(numbers, np.searchsorted(numbers, firsts[1:-1])), firsts, strict=False)
        scores = []
        with context.progress.task("Looking closer", len(numbers), "frames") as advance:
            for id_, own, first in by_video:
                extraction.ensure(id_, own - first, advance)
                if kept := extraction.kept.get(id_):
                    scores.append(similarity.similarities(kept.rows_at(own - first), directions))
                else:
                    scores.append(np.zeros((len(directions), len(own))))
        return np.concatenate(scores, axis=1)

    sparse = np.concatenate([kept.sparse + first for kept, first in zip(plans.values(), firsts, strict=False)])
    look_closer(sparse, (ends > options.within_seconds[0]) & (starts < options.within_seconds[1]), look)


def _most_promising(
    extraction: PartialExtraction, similarity: ZeroShotModel, directions: np.ndarray
) -> list[PartialFeatures]:
    """For each query, the video with its best row."""
    peaks = [similarity.similarities(kept.rows, directions).max(axis=1) for kept in extraction.kept.values()]
    ids = list(extraction.kept)
    return [extraction.features(ids[best]) for best in np.unique(np.argmax(peaks, axis=0))]


class _EarlyAnswers:
    """Says each query's best moment so far, whenever that changes."""

    def __init__(
        self,
        context: Context,
        localizer: Localizer,
        queries: Sequence[EncodedQuery],
        options: SearchOptions,
        with_videos: bool,
    ) -> None:
        self._progress, self._with_videos = context.progress, with_videos
        self._queries = queries[:_MOST_EARLY_ANSWERS] if context.progress.shows_early_answers else []
        self._answer = partial(
            Localizer(context, localizer.model, refines=False).localize,
            options=SearchOptions(top=1, from_=options.from_, to=options.to),
        )
        # By query and video.
        self._best: dict[str, dict[str, Match]] = {query.text: {} for query in self._queries}
        self._said: dict[str, str] = {}

    def offer(self, *videos: PartialFeatures) -> None:
        for own in videos if self._queries else ():
            segment = Segment.of(own.video, own, own.load())
            for result in self._answer([(segment, query) for query in self._queries]):
                self._best[result.query] |= {match.video: match for match in result.matches}
        for query, matches in self._best.items():
            if match := max(matches.values(), key=lambda match: match.moment.score, default=None):
                place = f"{format_clock(match.moment.start_seconds)} to {format_clock(match.moment.end_seconds)}"
                place += f" in {match.video}" if self._with_videos else ""
                if self._said.get(query) != place:
                    self._said[query] = place
                    self._progress.say(f'Best so far for "{query}": {place}, score {match.moment.score:.2f}.')
