"""More like this: the moments whose rows are nearest to those of a given one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from extractors.errors import Option, Remedy, Stage
from grounding.annotations import Annotation
from grounding.arrays import unit
from grounding.errors import GroundingError
from grounding.moments import Moment, Span, nms
from grounding.samples import Timeline
from grounding.timecodes import format_clock, parse_seconds
from grounding.zero_shot.scenes import moving_mean
from workflows.extraction.finding import FeatureFinder, named_features
from workflows.features.store import FeatureSet
from workflows.options import SearchOptions
from workflows.retrieval.facts import Fact
from workflows.retrieval.feedback import Feedback
from workflows.retrieval.opening import Opener, find_video
from workflows.retrieval.results import Match, SearchResult
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

# A single time stands for this long around it.
_USUAL_SECONDS = 3.0
# Two hits start at least this many of their lengths apart.
_APART = 2


def example_of(context: Context, like: str) -> Fact:
    """From VIDEO@TIME or VIDEO@START-END."""
    name, _, times = like.rpartition("@")
    try:
        start, end = (parse_seconds(time) for time in times.split("-", 1) * (1 if "-" in times else 2))
    except GroundingError:
        name = ""
    if not name or end < start:
        raise InputError(f"{like!r} names no moment. Write VIDEO@TIME or VIDEO@START-END, as in kitchen.mp4@1:23.")
    span = (start, end) if start < end else (max(0.0, start - _USUAL_SECONDS / 2), end + _USUAL_SECONDS / 2)
    return Fact(find_video(context, name), Annotation(name, like, (span,), "", correct=True), span)


def mean_row(timeline: Timeline, span: Span) -> np.ndarray:
    """Of the unit rows whose middles lie in the span, or else the nearest one."""
    distances = np.abs(timeline.spans_seconds.mean(axis=1) - np.mean(span))
    return unit(unit(timeline.rows[distances <= max(distances.min(), (span[1] - span[0]) / 2)]).mean(axis=0))


def example_row(finder: FeatureFinder, sets: Sequence[FeatureSet], example: Fact) -> tuple[FeatureSet, np.ndarray]:
    found, failures = finder.ensure(sets, [example.video])
    if (own := found.get(example.video.id)) is None or not own.duration_seconds:
        cause = str(failures[0]) if failures else f"{example.video.path} has no timed features to compare."
        raise InputError(cause, Remedy("Run {}, or {} with a stride.", Stage("extract"), Stage("import")))
    if example.span[0] >= own.duration_seconds:
        raise InputError(f"{example.video.path} ends at {format_clock(own.duration_seconds)}.")
    return own.feature_set, mean_row(own.load(), example.span)


def find_alike(opener: Opener, options: SearchOptions) -> SearchResult:
    """Moments as long as the example, scored by their cosine with it. Any features serve."""
    if options.all or options.run:
        remedy = Remedy("Add words, or leave out {} and {}.", Option("all", True), Option("run"))
        raise InputError("A moment alone is compared by no model, and gives only the nearest ones.", remedy)
    finder, query = opener.finder, str(options.like)
    example = example_of(finder.context, query)
    named = [named_features(finder.context, options.features)] if options.features else []
    features, row = example_row(finder, named or finder.sets or [named_features(finder.context, "siglip2")], example)
    found, failed = finder.ensure(finder.readable_as(features.kind), opener.videos, verify=False)
    durations, hits = {}, list[Match]()
    for own in filter(lambda own: own.duration_seconds, found.values()):
        durations[own.video.path] = own.duration_seconds
        hits += [
            Match(video=own.video.path, moment=moment, query=query, duration_seconds=own.duration_seconds)
            for moment in _nearest(own.load(), row, example.span[1] - example.span[0], options)
        ]
    hits.sort(key=lambda hit: -hit.moment.score)
    result = SearchResult(
        query=query,
        matches=tuple(hits),
        found=None,
        model=f"likeness in {features.kind.name}",
        note=None,
        covered=len(durations),
        left_out=(*opener.unreadable, *failed),
        failed=(*opener.unreadable, *failed),
    )
    without_example = Feedback((), lambda *_: None, replace(example, row=replace(example.row, correct=None)))
    return replace(result, matches=without_example.applied(result, options, durations or {"": 0.0})[0])


def _nearest(timeline: Timeline, row: np.ndarray, seconds: float, options: SearchOptions) -> tuple[Moment, ...]:
    count, spans = len(timeline.rows), timeline.spans_seconds
    width = int(np.clip(round(seconds * count / timeline.duration_seconds), 1, count))
    cosines = unit(moving_mean(unit(timeline.rows), width))[width // 2 if width < count else 0 :] @ row
    windows = np.stack([spans[: count - width + 1, 0], spans[width - 1 :, 1]], axis=1).clip(*options.within_seconds)
    # Only peaks count, or a moment's neighbours would follow it as further hits. One peak may be the example.
    cosines, reach = cosines[: len(windows)] * (windows[:, 0] < windows[:, 1]), _APART * width
    is_peak = cosines >= sliding_window_view(np.pad(cosines, reach, "edge"), 2 * reach + 1).max(axis=1)
    return nms(windows[is_peak], cosines[is_peak].clip(0, 1), 0.0, options.count + 1)
