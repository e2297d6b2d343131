"""The search stage: a cheap pass over every video picks stretches, and the localizer reads those."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from extractors.errors import Option, Remedy
from grounding.models.windows import crop
from workflows.answering.candidates import Stretch
from workflows.answering.localizer import EncodedQuery, Localizer, check_queries
from workflows.answering.models import ZeroShotModel
from workflows.answering.query_encoders import TextTowerEncoder
from workflows.answering.results import SearchResult
from workflows.answering.selection import Localizers, ModelChoice, Selection, select_model
from workflows.features.extraction.request import NAME_VIDEOS, rescan, scan_sources
from workflows.features.finding import FeatureFinder
from workflows.features.loading import DamagedFeaturesError, TimelineCache, VideoFeatures
from workflows.library.scan import Failure, VideoFile
from workflows.search.index import Index
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import counted, some_of

T = TypeVar("T")

# The localizer reads this many rows for every 50 moments asked for. So up to 50, more moments only add to the list.
_ROWS_READ, _MOMENTS_PER_READING = 4320, 50
_FEWEST_STRETCHES = 12
# A video of up to this many rows is read whole, and of a longer one this many on either side of a promising block.
_MOST_ROWS_READ_WHOLE = 360
_CONTEXT_ROWS = 120


def open_search(context: Context, localizers: Localizers, sources: Sequence[Path], choice: ModelChoice) -> "Searcher":
    """Over the videos in `sources`, or else the library and the imports. What is missing is extracted and indexed."""
    videos, unreadable = scan_sources(context, sources) if sources else ([], rescan(context))
    finder = FeatureFinder(context)
    videos = videos if sources else [*finder.library, *finder.only_imported()]
    if not videos:
        raise InputError(f"The workspace has no videos yet. {unreadable[0] if unreadable else ''}".strip(), NAME_VIDEOS)
    return Searcher(finder, localizers, select_model(finder, choice, videos), videos, unreadable)


class Searcher:
    def __init__(
        self,
        finder: FeatureFinder,
        localizers: Localizers,
        selection: Selection,
        videos: Sequence[VideoFile],
        unreadable: Sequence[Failure] = (),
    ) -> None:
        self._context, self._selection, self._cache = finder.context, selection, TimelineCache()
        self.localizer: Localizer = localizers.get(self._context, selection)
        found, failed = finder.ensure(selection.sets, videos, verify=False)
        self._videos = {_index_key(own): own for own in found.values() if own.duration_seconds}
        self._covered = sum(video.id in found and found[video.id].duration_seconds > 0 for video in videos)
        self._failed = (*unreadable, *failed)
        left_out = {failure.video: failure for failure in self._failed}
        for video in videos:
            if video.id not in found or not found[video.id].duration_seconds:
                timeless = f"Nothing tells how long {video.path} is. Import it with a stride."
                reason = timeless if video.id in found else selection.why_not(video)[0]
                left_out.setdefault(video.path, Failure(video.path, reason))
        self._left_out = tuple(left_out.values())
        if not self._videos:
            remedy = None if self._failed else selection.why_not(videos[0])[1]
            raise InputError(f"No video can be searched with {selection.name}. {self._left_out[0]}", remedy)
        if gone := [own.video.path for own in found.values() if not (own.video.only_named or own.video.file)]:
            self._context.progress.warn(
                f"Searched by their features, though the files have moved or gone: {some_of(gone)}.",
                Remedy("Plug their drive in, or name their new folder with {}.", Option("videos")),
            )
        self._first_pass = self._mending(self._open_index)

    def search(self, queries: Sequence[str], top: int) -> list[SearchResult]:
        model, results = self.localizer.model, []
        encoded = self.localizer.encode(check_queries(queries, top))
        if encoded and all(query.inputs is None for query in encoded):
            raise InputError(f"{encoded[0].text!r}: {model.encoder.note(encoded[0].text)}")
        for query in encoded:
            matches, found = self._mending(lambda: self.localizer.across(self._stretches(query, top), query, top))  # noqa: B023
            results.append(
                SearchResult(
                    query=query.text,
                    matches=tuple(matches),
                    found=found,
                    model=model.name,
                    note=model.encoder.note(query.text),
                    covered=self._covered,
                    left_out=self._left_out,
                    failed=self._failed,
                    passed_over=self._selection.passed_over,
                )
            )
        return results

    def _open_index(self) -> tuple[ZeroShotModel, Index] | None:
        context, model = self._context, self.localizer.model
        if not model.kind.has_text_tower:
            context.progress.say(
                f"These features have no index, so the model reads all {counted(self._covered, 'video')}."
            )
            return None
        zero_shot = model if isinstance(model, ZeroShotModel) else ZeroShotModel(context, model.kind)
        loaders = {key: own.load for key, own in self._videos.items()}
        return zero_shot, Index(context, zero_shot.rule, model.kind.dimension, loaders)

    def _stretches(self, query: EncodedQuery, top: int) -> Iterator[Stretch]:
        model = self.localizer.model
        if query.inputs is None:
            return
        if self._first_pass is None:
            yield from (Stretch(own, self._cache.get(key, own.load)) for key, own in self._videos.items())
            return
        zero_shot, index = self._first_pass
        embedded = query.inputs if isinstance(model.encoder, TextTowerEncoder) else None
        embedding = np.asarray((embedded or zero_shot.encoder.encode([query.text])[0]).vector)
        learnt, readings = model.direction(embedding), -(-top // _MOMENTS_PER_READING)
        rows_left, read = _ROWS_READ * readings, set[tuple[str, int | None]]()
        for peak in index.peaks(zero_shot.rule.direction(embedding) if learnt is None else learnt, rows_left):
            own, spans = self._videos[peak.key], index.spans_seconds(peak.key)
            rows = slice(max(0, peak.first_row - _CONTEXT_ROWS), peak.stop_row + _CONTEXT_ROWS)
            if len(spans) <= _MOST_ROWS_READ_WHOLE or model.reads_whole_videos:
                rows = slice(None)
            if rows_left <= 0 and len(read) >= _FEWEST_STRETCHES * readings:
                return
            if (peak.key, rows.stop) not in read:
                read.add((peak.key, rows.stop))
                rows_left -= len(spans[rows])
                span = float(spans[rows][0, 0]), float(spans[rows][-1, 1])
                raw = self._cache.get(peak.key, own.load) if model.needs_raw_rows else None
                yield Stretch(own, crop(raw, span) if raw else index.excerpt(peak.key, rows), span[0])

    def _mending(self, work: Callable[[], T]) -> T:
        """A library is too large to verify beforehand, so a damaged file is redone when the work comes across it."""
        mended = set()
        while True:
            try:
                return work()
            except DamagedFeaturesError as error:
                if error.video.id in mended:
                    raise
                mended.add(error.video.id)
                FeatureFinder(self._context).ensure(self._selection.sets, [error.video])


def _index_key(own: VideoFeatures) -> str:
    kind = own.feature_set.kind
    return fingerprint(kind.recipe.id if kind.recipe else kind.id, own.identity)
