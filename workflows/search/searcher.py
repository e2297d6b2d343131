"""A search: a cheap pass over every video, then the localizer on the most promising."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from grounding.moments import Answer, Curve, Moment, iou
from grounding.samples import Query, Sample
from grounding.windows import crop
from workflows.answering.models import (
    Answerer,
    RunAnswerer,
    ZeroShotAnswerer,
    can_zero_shot,
    choose_run,
    zero_shot_kind,
)
from workflows.answering.shot_boundaries import MOST_SHARPENED, Cuts
from workflows.datasets.dataset import library
from workflows.datasets.feature_choice import named_features
from workflows.features.extraction.request import scan_sources
from workflows.features.store import FeatureSet, feature_sets
from workflows.library.scan import Failure
from workflows.localize import check_queries
from workflows.runs.checkpoints import Run
from workflows.search.index import Index
from workflows.search.shelf import Item, gather
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted, some_of

_FEWEST_CANDIDATES = 12
# A video of up to this many rows is read whole, and of a longer one this many on either side of a promising block.
_MOST_ROWS_READ_WHOLE = 360
_CONTEXT_ROWS = 120
_SAME_MOMENT_IOU = 0.5


@dataclass(frozen=True)
class Found:
    item: Item
    moment: Moment
    # The answer that it is part of, in the video's own time.
    answer: Answer


class Searcher:
    def __init__(
        self, context: Context, answerer: Answerer, items: Sequence[Item], failures: Sequence[Failure] = ()
    ) -> None:
        self.answerer, self.items, self.failures = answerer, items, failures
        self._context = context
        self._items = {item.key: item for item in items}
        self._first_pass: tuple[ZeroShotAnswerer, Index] | None = None
        if can_zero_shot(answerer.kind):
            zero_shot = answerer if isinstance(answerer, ZeroShotAnswerer) else ZeroShotAnswerer(context, answerer.kind)
            loaders = {key: partial(item.timeline, context) for key, item in self._items.items()}
            self._first_pass = zero_shot, Index(context, zero_shot.rule, answerer.kind.dimension, loaders)
        else:
            context.progress.say(
                f"With no text tower for a first pass, the model reads all {counted(len(items), 'video')}."
            )

    def search(self, query: str, top: int) -> list[Found]:
        (query,) = check_queries([query], top)
        if not self.answerer.encoder.can_read(query):
            raise InputError(f"{query!r}: {self.answerer.encoder.caveat(query)}")
        candidates = [
            Found(item, moment, answer) for item, answer in self._answers(query, top) for moment in answer.moments
        ]
        best: list[Found] = []
        for found in sorted(candidates, key=lambda found: -found.moment.score):
            # Excerpts of one long video overlap, and may each hold the moment.
            if not any(other.item is found.item and _overlap(other, found) > _SAME_MOMENT_IOU for other in best):
                best.append(found)
            if len(best) == top:
                break
        return best

    def on_cuts(self, ranked: Sequence[Found]) -> list[Found]:
        """The best moments with their ends on the videos' cuts. It decodes, and so takes longer than a warm search."""
        sharpened = list(ranked)
        with self._context.decoder() as decoder:
            for place, found in enumerate(ranked[:MOST_SHARPENED] if self.answerer.ends_on_rows else ()):
                if found.item.file:
                    cuts = Cuts(found.item.file, found.item.timeline(self._context))
                    (moment,) = cuts.sharpen([found.moment], decoder, first_rank=place + 1)
                    sharpened[place] = replace(found, moment=moment)
        return sharpened

    def _answers(self, text: str, top: int) -> Iterator[tuple[Item, Answer]]:
        (query,) = self.answerer.encoder.encode([text])
        if self._first_pass is None:
            for item in self._items.values():
                yield item, self.answerer.answer([Sample(item.timeline(self._context), query)], top)[0]
            return
        zero_shot, index = self._first_pass
        vector = np.asarray((query if zero_shot is self.answerer else zero_shot.encoder.encode([text])[0]).vector)
        read: set[str] = set()
        for peak in index.peaks(vector, max(_FEWEST_CANDIDATES, top)):
            item, spans = self._items[peak.key], index.spans_seconds(peak.key)
            rows = slice(max(0, peak.first_row - _CONTEXT_ROWS), peak.stop_row + _CONTEXT_ROWS)
            if len(spans) <= _MOST_ROWS_READ_WHOLE or self.answerer.reads_whole_videos:
                if peak.key in read:
                    continue
                rows = slice(None)
                read.add(peak.key)
            start_seconds, end_seconds = float(spans[rows][0, 0]), float(spans[rows][-1, 1])
            if zero_shot is self.answerer:
                (answer,) = zero_shot.rule.answer(index.excerpt(peak.key, rows), vector[None], top)
            else:
                answer = self._by_run(item, (start_seconds, end_seconds), query, top)
            yield item, _shifted(answer, start_seconds)

    def _by_run(self, item: Item, span: tuple[float, float], query: Query, top: int) -> Answer:
        return self.answerer.answer([Sample(crop(item.timeline(self._context), span), query)], top)[0]


def open_searcher(
    context: Context,
    sources: Sequence[Path] = (),
    run_name: str | None = None,
    zero_shot: bool = False,
    features_name: str | None = None,
) -> Searcher:
    """Over the videos in `sources`, or else all that the workspace has. What is missing is extracted and indexed."""
    named = named_features(context, features_name) if features_name else None
    videos, unreadable = scan_sources(context, sources) if sources else (library(context), [])
    imports = [named] if named else [features for features in feature_sets(context.workspace) if features.kind.imported]
    if not videos and not any(features.kind.imported for features in imports):
        raise InputError("The workspace has no videos yet. Say where they are: pipeline search QUERY --videos FOLDER")

    def can_read(run: Run) -> bool:
        reads_an_import = any(features.kind.stands_in_for(run.metadata.features) for features in imports)
        return reads_an_import if named or not videos else run.metadata.features.recipe is not None

    answerer: Answerer
    if run := choose_run(context, run_name, zero_shot, can_read):
        answerer = RunAnswerer(context, run)
        if named and not named.kind.stands_in_for(answerer.kind):
            raise InputError(f"The model reads {answerer.kind}, and can't read {named.kind}.")
    else:
        usual = _best_for_zero_shot(imports).kind if named or not videos else zero_shot_kind(context)
        answerer = ZeroShotAnswerer(context, usual)
    items, failures = gather(context, answerer.kind, videos, with_other_imports=not sources)
    if not items:
        cause = f" {failures[0]}" if failures else ""
        raise InputError(f"None of the videos has rows that {answerer.name} can read: {answerer.kind}.{cause}")
    if gone := [item.video.path for item in items if not item.features.kind.imported and item.file is None]:
        context.progress.say(
            f"Searched by their features, though the files have moved or gone: {some_of(gone)}.\n"
            "Plug their drive in, or name their new folder with --videos."
        )
    return Searcher(context, answerer, items, [*unreadable, *failures])


def _best_for_zero_shot(sets: Sequence[FeatureSet]) -> FeatureSet:
    return max(sets, key=lambda features: can_zero_shot(features.kind))


def _overlap(first: Found, second: Found) -> float:
    return float(iou(*((found.moment.start_seconds, found.moment.end_seconds) for found in (first, second))))


def _shifted(answer: Answer, seconds: float) -> Answer:
    moments = tuple(Moment(m.start_seconds + seconds, m.end_seconds + seconds, m.score) for m in answer.moments)
    curves = {name: Curve(curve.times_seconds + seconds, curve.values) for name, curve in answer.curves.items()}
    return Answer(moments, answer.found, curves, answer.word_attention)
