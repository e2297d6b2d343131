"""The picture's side of a search: a cheap pass over every video's rows picks the stretches to read."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from grounding.models.windows import crop
from grounding.moments import Answer
from grounding.zero_shot import unit
from grounding.zero_shot.relevance import context, levels
from workflows.answering.candidates import Stretch
from workflows.answering.image_queries import ImageModel
from workflows.answering.localizer import EncodedQuery, Evidence, Localizer
from workflows.answering.row_similarity import RowSimilarity
from workflows.answering.wanted import Wanted
from workflows.features.loading import TimelineCache, VideoFeatures
from workflows.features.partial import PartialFeatures
from workflows.search.index import ROWS_PER_BLOCK, Index, Peak
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import counted

# This many stretches are read, or one for each moment that is asked for. These first ones decide whether any fits.
_FEWEST_STRETCHES = 12
# A video of up to this many rows is read whole, and of a longer one this many on either side of a promising block.
_MOST_ROWS_READ_WHOLE = 360
_CONTEXT_ROWS = 120


class Pictures:
    def __init__(self, context: Context, localizer: Localizer, videos: Iterable[VideoFeatures]) -> None:
        model = localizer.model
        assert model is not None
        self._localizer, self._model, self._cache = localizer, model, TimelineCache()
        self._videos = {_index_key(own): own for own in videos}
        self._durations_seconds = np.array([own.duration_seconds for own in self._videos.values()])
        # These are about to change, so they stay out of the index.
        self._partial = {key: own for key, own in self._videos.items() if isinstance(own, PartialFeatures)}
        self._first_pass: tuple[RowSimilarity, Index] | None = None
        if model.kind.has_text_tower:
            similarity = RowSimilarity(context, model)
            whole = {key: own for key, own in self._videos.items() if key not in self._partial}
            loaders = {key: partial(own.load, every_shot=True) for key, own in whole.items()}
            self._first_pass = similarity, Index(context, similarity.rule, model.kind.dimension, loaders)
        else:
            count = counted(len(self._videos), "video")
            context.progress.say(f"These features have no index, so the model reads all {count} and ranks them itself.")

    def evidence(self, query: EncodedQuery, wanted: Wanted, most_per_video: int) -> Evidence:
        """The model's answers in the stretches that the index puts first, or without an index in all videos."""
        if query.inputs is None:
            return []
        earliest, latest = wanted.within_seconds
        seconds = float(np.maximum(np.minimum(self._durations_seconds, latest) - earliest, 0).sum())
        read = partial(self._localizer.in_library, query=query, wanted=wanted, count=most_per_video)
        evidence: Evidence = []
        if self._first_pass is None:
            for key in self._videos:
                # Only the best are kept, to bound the memory.
                evidence += read(self._stretch(key, None), searched_seconds=seconds)
                evidence = heapq.nlargest(max(wanted.top, _FEWEST_STRETCHES), evidence, key=_best_score)
            return evidence

        similarity, by_cosine = self._first_pass[0], isinstance(self._model, ImageModel)
        direction = unit(np.asarray(query.inputs.vector)) if by_cosine else similarity.direction(query)
        stretches, in_vain = self._stretches(direction, by_cosine, wanted, most_per_video), 0
        for number, stretch in enumerate(islice(stretches, max(wanted.top, _FEWEST_STRETCHES)), 1):
            for own, answer in read(stretch, searched_seconds=seconds):
                if own.timeline and not (by_cosine or self._model.judges_relevance):
                    answer = similarity.rescored(answer, own.timeline, direction)
                evidence += [(own, answer)] if answer.moments else []
                in_vain = 0 if any(moment.fits is not False for moment in answer.moments) else in_vain + 1
            if in_vain >= _FEWEST_STRETCHES and wanted.every_occurrence:
                break
            if in_vain == number == _FEWEST_STRETCHES:
                seconds = math.inf  # Nothing fits from here on, so that the verdict is the same for every `top`.
        return evidence

    def _stretches(
        self, direction: np.ndarray, by_cosine: bool, wanted: Wanted, most_per_video: int
    ) -> Iterator[Stretch]:
        assert self._first_pass is not None
        (similarity, index), (earliest, latest) = self._first_pass, wanted.within_seconds
        peaks = index.peaks(direction, by_cosine)
        if not by_cosine:
            peaks = heapq.merge(peaks, self._partial_peaks(similarity, direction), key=lambda peak: -peak.score)
        read: defaultdict[str, set[int | None]] = defaultdict(set)
        for peak in peaks:
            own = self._partial.get(peak.key)
            spans = own.kept.spans_seconds if own else index.spans_seconds(peak.key)
            rows = slice(max(0, peak.first_row - _CONTEXT_ROWS), peak.stop_row + _CONTEXT_ROWS)
            # An occurrence may be longer than any excerpt.
            if len(spans) <= _MOST_ROWS_READ_WHOLE or self._model.reads_whole_videos or wanted.every_occurrence:
                rows = slice(None)
            block, done = spans[peak.first_row : peak.stop_row], read[peak.key]
            if (
                rows.stop not in done
                and len(done) < most_per_video
                and block[0, 0] < latest
                and block[-1, 1] > earliest
            ):
                done.add(rows.stop)
                yield self._stretch(peak.key, rows)

    def _partial_peaks(self, similarity: RowSimilarity, direction: np.ndarray) -> list[Peak]:
        peaks = []
        for key, own in self._partial.items():
            curve = np.interp(
                np.arange(own.stored.row_count), own.kept.numbers, similarity.scores(own.kept.rows, direction)
            )
            curve = levels(curve, context(curve, 1.0), 0, similarity.rule.constants.relevance)
            for first in range(0, len(curve), ROWS_PER_BLOCK):
                peaks.append(Peak(key, first, first + ROWS_PER_BLOCK, curve[first : first + ROWS_PER_BLOCK].max()))
        return sorted(peaks, key=lambda peak: -peak.score)

    def _stretch(self, key: str, rows: slice | None) -> Stretch:
        own = self._videos[key]
        load = partial(own.load, every_shot=self._model.ends_on_rows)
        if self._first_pass is None or rows is None:
            return Stretch.of(own.video, own, self._cache.get(key, load))
        if key in self._partial:
            start, end = self._partial[key].kept.spans_seconds[rows].ravel()[[0, -1]].tolist()
            return Stretch(own.video, own.duration_seconds, own, crop(self._cache.get(key, load), (start, end)), start)
        index = self._first_pass[1]
        start, end = index.spans_seconds(key)[rows].ravel()[[0, -1]].tolist()
        raw = self._cache.get(key, load) if self._model.needs_raw_rows else None
        return Stretch(
            own.video, own.duration_seconds, own, crop(raw, (start, end)) if raw else index.excerpt(key, rows), start
        )


def _best_score(pair: tuple[Stretch, Answer]) -> float:
    return max((moment.score for moment in pair[1].moments), default=0)


def _index_key(own: VideoFeatures) -> str:
    kind = own.feature_set.kind
    shots = [own.shots_fingerprint] if own.shots_fingerprint else []
    return fingerprint(kind.recipe.id if kind.recipe else kind.id, own.identity, *shots)
