"""The picture's side of a search: a cheap pass over every video's rows picks the stretches to read."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from grounding.models.windows import crop
from grounding.zero_shot import unit
from workflows.answering.candidates import Stretch
from workflows.answering.image_queries import ImageModel
from workflows.answering.localizer import EncodedQuery
from workflows.answering.models import LoadedModel, ZeroShotModel
from workflows.answering.query_encoders import TextTowerEncoder
from workflows.answering.wanted import Wanted
from workflows.features.loading import TimelineCache, VideoFeatures
from workflows.search.index import Index, Peak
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
        self._first_pass: tuple[ZeroShotModel, Index] | None = None
        if model.kind.has_text_tower:
            zero_shot = model if isinstance(model, ZeroShotModel) else ZeroShotModel(context, model.kind)
            loaders = {key: partial(own.load, every_shot=True) for key, own in self._videos.items()}
            self._first_pass = zero_shot, Index(context, zero_shot.rule, model.kind.dimension, loaders)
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
            spans = index.spans_seconds(peak.key)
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
        zero_shot, index = self._first_pass
        if isinstance(self._model, ImageModel):
            return index.peaks(unit(np.asarray(query.inputs.vector)), by_cosine=True)
        has_embedding = isinstance(self._model.encoder, TextTowerEncoder)
        embedding = np.asarray((query.inputs if has_embedding else zero_shot.encoder.encode([query.text])[0]).vector)
        learnt = self._model.direction(embedding)
        return index.peaks(zero_shot.rule.direction(embedding) if learnt is None else learnt)

    def _stretch(self, key: str, rows: slice | None) -> Stretch:
        own = self._videos[key]
        load = partial(own.load, every_shot=self._model.ends_on_rows)
        if self._first_pass is None or rows is None:
            return Stretch.of(own.video, own, self._cache.get(key, load))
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
