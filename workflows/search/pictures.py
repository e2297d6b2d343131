"""The picture's side of a search: a cheap pass over every video's rows picks the stretches to read."""

import heapq
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from grounding.coarse_to_fine import smooth_curve
from grounding.models.windows import crop
from grounding.zero_shot import unit
from workflows.answering.candidates import Stretch
from workflows.answering.image_queries import ImageModel
from workflows.answering.localizer import EncodedQuery
from workflows.answering.models import LoadedModel
from workflows.answering.row_similarity import RowSimilarity
from workflows.answering.wanted import Wanted
from workflows.features.loading import TimelineCache, VideoFeatures
from workflows.features.partial import PartialFeatures
from workflows.search.index import ROWS_PER_BLOCK, Index, Peak
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import counted

# The localizer reads this many rows for every 50 moments asked for. So up to 50, more moments only add to the list.
_ROWS_READ, _MOMENTS_PER_READING = 4320, 50
_FEWEST_STRETCHES = 12
# A video of up to this many rows is read whole, and of a longer one this many on either side of a promising block.
_MOST_ROWS_READ_WHOLE = 360
_CONTEXT_ROWS = 120


class Pictures:
    def __init__(self, context: Context, model: LoadedModel, videos: Iterable[VideoFeatures]) -> None:
        self._model, self._cache = model, TimelineCache()
        self._videos = {_index_key(own): own for own in videos}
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
            context.progress.say(f"These features have no index, so the model reads all {count}.")

    def stretches(self, query: EncodedQuery, wanted: Wanted) -> Iterator[Stretch]:
        if query.inputs is None:
            return
        if self._first_pass is None:
            yield from (self._stretch(key, None) for key in self._videos)
            return
        index, readings = self._first_pass[1], -(-wanted.top // _MOMENTS_PER_READING)
        rows_left, read = _ROWS_READ * readings, set[tuple[str, int | None]]()
        earliest, latest = wanted.within_seconds
        for peak in self._peaks(query):
            if rows_left <= 0 and len(read) >= _FEWEST_STRETCHES * readings:
                return
            own = self._partial.get(peak.key)
            spans = own.kept.spans_seconds if own else index.spans_seconds(peak.key)
            rows = slice(max(0, peak.first_row - _CONTEXT_ROWS), peak.stop_row + _CONTEXT_ROWS)
            if len(spans) <= _MOST_ROWS_READ_WHOLE or self._model.reads_whole_videos:
                rows = slice(None)
            block = spans[peak.first_row : peak.stop_row]
            if (peak.key, rows.stop) not in read and block[0, 0] < latest and block[-1, 1] > earliest:
                read.add((peak.key, rows.stop))
                rows_left -= len(spans[rows])
                yield self._stretch(peak.key, rows)

    def _peaks(self, query: EncodedQuery) -> Iterator[Peak]:
        assert self._first_pass is not None and query.inputs is not None
        similarity, index = self._first_pass
        if isinstance(self._model, ImageModel):
            return index.peaks(unit(np.asarray(query.inputs.vector)), by_cosine=True)
        direction = similarity.direction(query)
        return heapq.merge(index.peaks(direction), self._partial_peaks(similarity, direction), key=lambda p: -p.score)

    def _partial_peaks(self, similarity: RowSimilarity, direction: np.ndarray) -> list[Peak]:
        peaks = []
        for key, own in self._partial.items():
            curve = smooth_curve(own.kept.numbers, similarity.scores(own.kept.rows, direction), own.stored.row_count)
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


def _index_key(own: VideoFeatures) -> str:
    kind = own.feature_set.kind
    shots = [own.shots_fingerprint] if own.shots_fingerprint else []
    return fingerprint(kind.recipe.id if kind.recipe else kind.id, own.identity, *shots)
