"""The search stage: each track's index picks candidates from all videos, and the localizer ranks those."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from extractors.errors import Option, Remedy, Stage
from extractors.threads import serial_numpy
from workflows.answering.candidates import Stretch
from workflows.answering.coverage import with_coverage
from workflows.answering.evidence import ensure_texts, pictured_videos
from workflows.answering.first_look import FirstLook
from workflows.answering.localizer import EncodedQuery, text_count
from workflows.answering.results import SearchResult
from workflows.answering.selection import Localizers, ModelChoice, select_model
from workflows.answering.wanted import Question, Wanted
from workflows.extraction.finding import FeatureFinder
from workflows.extraction.stage import NAME_VIDEOS
from workflows.extraction.tracks import unsearched_sound
from workflows.features.loading import DamagedFeaturesError
from workflows.library.library import Library
from workflows.search.pictures import Pictures
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import SILENT, counted, some_of
from workflows.workspace.videos import Failure, VideoFile

T = TypeVar("T")
# Enough to encode them at full speed, and few enough for the first results to come soon.
_QUERIES_AT_ONCE = 64


def open_search(
    context: Context,
    localizers: Localizers,
    sources: Sequence[Path],
    choice: ModelChoice,
    question: Question | None = None,
) -> "Searcher":
    """Over the videos in `sources`, or else the library and the imports. What is missing is extracted and indexed."""
    videos, unreadable = Library(context).add(sources) if sources else ([], Library(context).rescan())
    finder = FeatureFinder(context)
    videos = videos if sources else [*finder.library, *finder.only_imported()]
    return Searcher(finder, localizers, choice, videos, unreadable, question)


class Searcher:
    def __init__(
        self,
        finder: FeatureFinder,
        localizers: Localizers,
        choice: ModelChoice,
        videos: Sequence[VideoFile],
        unreadable: Sequence[Failure] = (),
        question: Question | None = None,
    ) -> None:
        if not videos:
            raise InputError(
                f"The workspace has no videos yet. {unreadable[0] if unreadable else ''}".strip(), NAME_VIDEOS
            )
        context = self._context = finder.context
        pictured = pictured_videos(context, choice, videos)
        selection = self._selection = select_model(finder, choice, pictured, for_search=True) if pictured else None
        self.localizer = localizers.get(context, selection, choice.image)
        partials = FirstLook(finder, selection, self.localizer, pictured).features(question) if selection else {}
        rest = [video for video in pictured if video.id not in partials]
        found, failed = finder.ensure(selection.sets, rest, verify=False) if selection else ({}, [])
        found |= partials
        timed = self._timed = {id_: own for id_, own in found.items() if own.duration_seconds}
        texts, failed_texts = ensure_texts(context, choice, videos)
        self._whole = {
            video.id: Stretch(
                video, timed[video.id].duration_seconds if video.id in timed else texts[video.id][0].duration_seconds
            )
            for video in reversed(videos)
            if texts.get(video.id)
        }

        self._covered = sum(video.id in timed or video.id in self._whole for video in videos)
        self._failed = tuple({failure.video: failure for failure in (*failed_texts, *unreadable, *failed)}.values())
        left_out, remedy, has_picture = {failure.video: failure for failure in self._failed}, None, set(pictured)
        for video in videos:
            if video.id in found and video.id not in timed:
                reason = f"Nothing tells how long {video.path} is. Import it with a stride."
            elif selection and video in has_picture and video.id not in found:
                reason, remedy = selection.why_not(video)
            elif video.id not in timed and video.id not in self._whole:
                reason = f"{video.path} has no speech or text to search."
            else:
                continue
            left_out.setdefault(video.path, Failure(video.path, reason))
        self._left_out = tuple(left_out.values())
        if not self._covered:
            cause = f"No video can be searched with {self.localizer.name}. {self._left_out[0]}"
            raise InputError(cause, None if self._failed else remedy)

        if gone := [own.video.path for own in found.values() if not (own.video.only_named or own.video.file)]:
            context.progress.warn(
                f"Searched by their features, though the files have moved or gone: {some_of(gone)}.",
                Remedy("Plug their drive in, or name their new folder with {}.", Option("videos")),
            )
        hears = not choice.image and (not choice.by or "speech" in choice.by)
        self._unsearched_sound = (
            len(unsearched_sound(context, [video for video in videos if video.file])) if hears else 0
        )
        if self._unsearched_sound:
            context.progress.say(
                f"The sound of {counted(self._unsearched_sound, 'video')} can't be searched yet.",
                Remedy("{} transcribes it.", Stage("extract", Option("speech", True))),
            )
        model = self.localizer.model
        self._pictures = (
            self._mending(partial(Pictures, context, self.localizer, timed.values())) if model and timed else None
        )
        self._texts = self.localizer.text_matcher.open_index(texts) if self._whole else None

    def search(self, queries: Sequence[str], wanted: Wanted) -> list[SearchResult]:
        return list(self.results(queries, wanted))

    def results(self, queries: Sequence[str], wanted: Wanted) -> Iterator[SearchResult]:
        """Each query's result, as soon as it is known."""
        model = self.localizer.model
        if model and queries and not self._texts and not any(map(model.encoder.can_read, queries)):
            raise InputError(f"{queries[0]!r}: {model.encoder.note(queries[0])}")
        progress = self._context.progress if len(queries) > 1 else SILENT
        with progress.task("Searching", len(queries), "queries") as advance:
            for first in range(0, len(queries), _QUERIES_AT_ONCE):
                encoded = self.localizer.encode(batch := queries[first : first + _QUERIES_AT_ONCE])
                if self._texts:
                    self.localizer.text_matcher.prepare(batch)
                for query in encoded:
                    with serial_numpy():
                        result = self._mending(partial(self._search, query, wanted))
                    yield result
                    advance(1)

    def _search(self, query: EncodedQuery, wanted: Wanted) -> SearchResult:
        most_per_video = wanted.most_per_video(self._covered)
        pictures = self._pictures.evidence(query, wanted, most_per_video) if self._pictures else []
        texts = self._texts.answers(query.text, text_count(wanted)) if self._texts else []
        matches, found, note = self.localizer.across(
            pictures, [(self._whole[id_], a) for id_, a in texts], query, wanted, most_per_video
        )
        result = SearchResult(
            query=query.text,
            matches=tuple(matches),
            found=found,
            model=self.localizer.name,
            note=note,
            covered=self._covered,
            left_out=self._left_out,
            failed=self._failed,
            unsearched_sound=self._unsearched_sound,
            passed_over=self._selection.passed_over if self._selection else (),
        )
        return with_coverage(result, self._timed.values())

    def _mending(self, work: Callable[[], T]) -> T:
        """A library is too large to verify beforehand, so a damaged file is redone when the work comes across it."""
        mended = set()
        while True:
            try:
                return work()
            except DamagedFeaturesError as error:
                if error.video.id in mended or self._selection is None:
                    raise
                mended.add(error.video.id)
                FeatureFinder(self._context).ensure(self._selection.sets, [error.video])
