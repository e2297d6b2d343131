"""Queries to videos that have been opened. One video is a library of one, which needs no index."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, compress
from operator import not_
from typing import TypeVar, cast

import numpy as np

from extractors.errors import Option, Remedy
from extractors.threads import serial_numpy
from grounding.errors import GroundingError
from grounding.moments import Span
from grounding.queries import clean_query
from grounding.timecodes import format_clock
from workflows.extraction.finding import FeatureFinder
from workflows.extraction.tracks import TrackFile
from workflows.features.loading import DamagedFeaturesError, TimelineCache
from workflows.library.library import Library
from workflows.options import SearchOptions
from workflows.refiners import candidate_count
from workflows.refiners.candidates import Segment
from workflows.retrieval.alike import example_of, example_row, find_alike, mean_row
from workflows.retrieval.coverage import with_coverage
from workflows.retrieval.facts import Facts
from workflows.retrieval.feedback import Feedback
from workflows.retrieval.file_names import FileNames
from workflows.retrieval.filters import searched
from workflows.retrieval.localizer import EncodedQuery, text_count
from workflows.retrieval.opening import Opener, OpenVideos
from workflows.retrieval.pictures import Pictures
from workflows.retrieval.results import Result, SearchResult
from workflows.retrieval.selection import Codebook, CodeRuns
from workflows.retrieval.texts import TextIndex
from workflows.workspace.errors import InputError
from workflows.workspace.progress import SILENT
from workflows.workspace.videos import VideoFile

T = TypeVar("T")
# `Searcher.localize` or `Searcher.search`.
Ask = Callable[["Searcher", Sequence[str], SearchOptions], Iterable[T]]
# By their ids.
Videos = Mapping[str, VideoFile]
# Enough to encode them at full speed, and few enough for the first results to come soon.
_QUERIES_AT_ONCE = 64


def checked_queries(query: str | Iterable[str] | None, options: SearchOptions) -> list[str]:
    """The sentences in their clean form, or the example. It comes first, so that a slip costs no extraction."""
    candidate_count(options)
    if query is None and options.like:
        return [options.like]
    if (query is None) == (options.image is None):
        remedy = Remedy("Give either a sentence or {}.", Option("image", "FILE"))
        raise InputError("There is one thing to look for.", remedy)
    try:
        return (
            [str(options.image)] if query is None else [*map(clean_query, [query] if isinstance(query, str) else query)]
        )
    except GroundingError as error:
        raise InputError(f"Can't search for that: {error}. Describe the moment in a sentence.") from error


class Searchers:
    """Sends each query to its model, since a code is answered by the run that learnt it. Each opens the videos once."""

    def __init__(self, opener: Opener) -> None:
        self.codebook = Codebook(opener.finder.context.workspace, opener.options)
        self._opener, self._opened = opener, dict[CodeRuns, Searcher]()

    def get(self, knowing: CodeRuns, queries: Sequence[str] = ()) -> "Searcher":
        if knowing not in self._opened:
            self._opened[knowing] = Searcher(OpenVideos(self._opener, knowing, queries))
        return self._opened[knowing]

    def answer(
        self, ask: Ask[T], queries: Sequence[str], options: SearchOptions, only_these: bool = False
    ) -> Iterator[T]:
        """In the queries' order. If `only_these` will be asked, fast mode may open a long video for them alone."""
        if list(queries) == [options.like]:
            found, video = find_alike(self._opener.narrowed(options), options), self._opener.videos[0].path
            duration = max((match.duration_seconds for match in found.matches), default=0.0)
            yield cast(T, Result.of(found, video, duration, ()) if ask is Searcher.localize else found)
            return
        groups, by_group = [*map(self.codebook.knowing, queries)], {}
        for group in dict.fromkeys(groups):
            own = [query for query, other in zip(queries, groups, strict=True) if other == group]
            by_group[group] = iter(ask(self.get(group, own if only_these else ()), own, options))
        yield from (next(by_group[group]) for group in groups)
        yield from chain(*by_group.values())  # Nothing is left, but their progress bars close.


class Searcher:
    def __init__(self, videos: OpenVideos) -> None:
        self.videos, self._localizer = videos, videos.localizer
        self._features_by_path = {
            own.path: videos.features[own.id] for own in videos.files if own.id in videos.features
        }
        self._timelines = TimelineCache()
        # By whether it holds meanings.
        self._text_indexes: dict[bool, TextIndex] = {}
        # By id and path, since a subtitle file's words are those of the one copy that it lies beside.
        self._text_owners: dict[str, tuple[str, VideoFile | None]] = {}
        # The last filters, and the files that passed them.
        self._passed: tuple[dict, Sequence[VideoFile]] = {}, videos.files

    def localize(self, queries: Sequence[str], options: SearchOptions) -> list[Result]:
        """For a library of one video, which is read whole."""
        options.refuse_filters()
        whole, passed_over = self.whole, self.videos.passed_over
        if options.within_seconds[0] >= whole.duration_seconds:
            raise InputError(f"{whole.video.path} ends at {format_clock(whole.duration_seconds)}.")
        if whole.texts:
            self._localizer.text_matcher.matches_meaning()
        asked = [(whole, own) for own in self._localizer.encode(queries)]
        feedbacks = self._feedback(queries, options, self.videos.covered)
        plain = iter(self._localizer.localize([*compress(asked, map(not_, feedbacks))], options))
        results = []
        for pair, feedback in zip(asked, feedbacks, strict=True):
            result = self._localizer.localize([pair], feedback.widened(options, 1))[0] if feedback else next(plain)
            if feedback:
                matches, found = feedback.applied(result, options, {whole.video.path: whole.duration_seconds})
                result = replace(result, moments=tuple(match.moment for match in matches), found=found)
            results.append(result)
        return [
            with_coverage(replace(each, passed_over=passed_over), self.videos.features.values()) for each in results
        ]

    def search(self, queries: Sequence[str], options: SearchOptions) -> Iterator[SearchResult]:
        """Each query's result, as soon as it is known."""
        model, pictures, texts = self._localizer.model, self._pictures, self._texts()
        if self._passed[0] != options.filters:
            self._passed = options.filters, searched(self.videos.context, self.videos.files, options)
        files = self._passed[1]
        covered = {video.id: video for video in reversed(files) if video.id in self.videos.covered}
        feedbacks = dict(zip(queries, self._feedback(queries, options, covered), strict=True))
        if model and queries and not (texts or any(feedbacks.values()) or any(map(model.encoder.can_read, queries))):
            raise InputError(f"{queries[0]!r}: {model.encoder.note(queries[0])}")
        progress = self.videos.context.progress if len(queries) > 1 else SILENT
        with progress.task("Searching", len(queries), "queries") as advance:
            for first in range(0, len(queries), _QUERIES_AT_ONCE):
                encoded = self._localizer.encode(batch := queries[first : first + _QUERIES_AT_ONCE])
                self._localizer.text_matcher.prepare(batch if texts else ())
                for query, feedback in zip(encoded, map(feedbacks.__getitem__, batch), strict=True):
                    wider = feedback.widened(options, len(covered)) if feedback else options
                    with serial_numpy():
                        result = self._mending(partial(self._search, query, wider, files, covered, pictures, texts))
                        if feedback:
                            matches, found = feedback.applied(result, options, self._durations(covered))
                            result = replace(result, matches=matches, found=found)
                    yield result
                    advance(1)

    @cached_property
    def whole(self) -> Segment:
        """All that is known of the only video."""
        (video,), model = self.videos.covered.values(), self._localizer.model
        features, texts = self.videos.features.get(video.id), self.videos.texts.get(video.id, ())
        timeline = features.load(every_shot=model.ends_on_rows) if features and model else None
        return Segment.of(video, features, timeline, [file.load() for file in texts])

    @cached_property
    def _pictures(self) -> Pictures | None:
        features = self.videos.features.values()
        return self._mending(partial(Pictures, self.videos.context, self._localizer, features)) if features else None

    @cached_property
    def _names(self) -> FileNames:
        """An import's names are ids."""
        files = [Segment(own, self._duration(own)) for own in self.videos.files if own.id in self.videos.covered]
        return FileNames([own for own in files if not own.video.only_named], Library(self.videos.context).sources)

    def _duration(self, video: VideoFile) -> float:
        return (self.videos.features.get(video.id) or self.videos.texts[video.id][0]).duration_seconds

    def _durations(self, covered: Videos) -> dict[str, float]:
        return {video.path: self._duration(video) for video in covered.values()}

    def _feedback(self, queries: Sequence[str], options: SearchOptions, covered: Videos) -> list[Feedback]:
        """The labels are read anew each time, since they may change while the videos stay open."""
        videos, example, row = self.videos, None, None
        if options.like:
            if not videos.selection:
                raise InputError("A moment is compared with the picture.", Remedy("Add {}.", Option("by", "picture")))
            example = example_of(videos.context, options.like)
            _, row = example_row(FeatureFinder(videos.context), videos.selection.sets, example)

        def look(path: str, span: Span) -> np.ndarray | None:
            if example and (path, span) == (example.video.path, example.span):
                return row
            own = self._features_by_path.get(path)
            return mean_row(self._timelines.get(own.identity, own.load), span) if own else None

        facts = None if options.ignore_labels or options.image else Facts(videos.context)
        return [Feedback(facts.of(query, covered) if facts else (), look, example) for query in queries]

    def _texts(self) -> TextIndex | None:
        if not self.videos.texts:
            return None
        if (has_meanings := self._localizer.text_matcher.matches_meaning()) not in self._text_indexes:
            files: dict[str, list[TrackFile]] = {}
            for id_, file in ((id_, file) for id_, own in self.videos.texts.items() for file in own):
                video = file.copy or self.videos.covered[id_]
                self._text_owners[id_ + video.path] = id_, file.copy
                files.setdefault(id_ + video.path, []).append(file)
            self._text_indexes = {has_meanings: self._localizer.text_matcher.open_index(files)}
        return self._text_indexes[has_meanings]

    def _search(
        self,
        query: EncodedQuery,
        options: SearchOptions,
        files: Sequence[VideoFile],
        covered: Videos,
        pictures: Pictures | None,
        texts: TextIndex | None,
    ) -> SearchResult:
        """In these files. `covered` has one of them for each content that can be searched."""
        videos, paths = self.videos, {video.path for video in files}
        count = min(candidate_count(options), options.most_per_video(len(covered) or 1))
        # A name tells which video, so it says nothing of an occurrence, a picture or a single track.
        by_name = len(covered) > 1 and not (options.all or options.image or options.by)
        names = self._names.matches(query.text, paths) if by_name else {}
        seen = pictures.evidence(query, options, count, covered, names) if pictures else []
        # A subtitle file speaks only for the copy that it lies beside.
        owners = {
            key: own or covered[id_]
            for key, (id_, own) in self._text_owners.items()
            if id_ in covered and (own is None or own.path in paths)
        }
        read = [
            (Segment(owners[key], self._duration(owners[key])), answer)
            for key, answer in (texts.answers(query.text, text_count(options), owners) if texts else ())
        ]
        others = {video.path for video in videos.files} - paths if options.filters else set()
        result = replace(
            self._localizer.result(query, seen, read, options, len(covered) or 1, names),
            covered=sum(video.id in covered for video in files),
            left_out=tuple(each for each in videos.left_out if each.video not in others),
            failed=tuple(each for each in videos.failed if each.video not in others),
            unsearched_sound=videos.unsearched_sound,
            passed_over=videos.passed_over,
        )
        return with_coverage(result, [own for id_, own in videos.features.items() if id_ in covered])

    def _mending(self, work: Callable[[], T]) -> T:
        """A library is too large to verify beforehand, so a damaged file is redone when the work comes across it."""
        mended = set()
        while True:
            try:
                return work()
            except DamagedFeaturesError as error:
                if error.video.id in mended or self.videos.selection is None:
                    raise
                mended.add(error.video.id)
                FeatureFinder(self.videos.context).ensure(self.videos.selection.sets, [error.video])
