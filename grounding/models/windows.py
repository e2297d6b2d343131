"""Videos of any length: pooled whole, or cropped to random windows in training and sliding ones in answering."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from grounding.models.pooling import pool
from grounding.moments import Answer, Curve, Moment, Span, nms
from grounding.samples import Sample, Timeline

if TYPE_CHECKING:
    from grounding.models.base import Model, ModelSettings

_BATCH_SIZE = 32
_NMS_THRESHOLD = 0.5
# Windows without the moment teach a model low scores, which is what lets scores compare across windows.
_EMPTY_WINDOW_SHARE = 0.25
# A window's two edges may each cost it a moment.
_SPARE_MOMENTS = 2


def answer(model: "Model", samples: Sequence[Sample], top: int) -> list[Answer]:
    """The answers to samples that are not pooled yet. The caller sets eval and inference mode."""
    settings = model.settings
    if settings.reads_every_row:
        return [found for batch in _batched(iter(samples)) for found in model.predict(batch, top)]

    by_video: dict[int, list[int]] = {}
    samples = list(samples)  # Keeps every timeline alive, and so its id its own.
    for index, sample in enumerate(samples):
        by_video.setdefault(id(sample.timeline), []).append(index)
    windows = {
        video: window_spans(samples[indices[0]].timeline.duration_seconds, settings.window_seconds)
        for video, indices in by_video.items()
    }

    def pooled_samples() -> Iterator[tuple[int, Sample]]:
        for video, indices in by_video.items():
            whole = samples[indices[0]].timeline
            for span in windows[video]:
                clips = pool(crop(whole, span) if len(windows[video]) > 1 else whole, settings.pooling, settings.clips)
                yield from ((index, Sample(clips, samples[index].query)) for index in indices)

    parts: list[list[Answer]] = [[] for _ in samples]
    for batch in _batched(pooled_samples()):
        indices, pooled = zip(*batch, strict=True)
        for index, part in zip(indices, model.predict(pooled, top + _SPARE_MOMENTS), strict=True):
            parts[index].append(part)
    return [
        _merge(answers, windows[id(sample.timeline)], settings, top)
        for sample, answers in zip(samples, parts, strict=True)
    ]


def window_spans(duration_seconds: float, window_seconds: float) -> list[Span]:
    """Windows that overlap by at least half, so that a moment of up to half a window lies whole in one of them."""
    if not 0 < window_seconds < duration_seconds:
        return [(0.0, duration_seconds)]
    last_start = duration_seconds - window_seconds
    starts = np.linspace(0.0, last_start, math.ceil(2 * last_start / window_seconds) + 1).tolist()
    return [(start, min(start + window_seconds, duration_seconds)) for start in starts]


def crop(timeline: Timeline, span: Span) -> Timeline:
    """The rows that reach into `span` (at least one), timed from its start."""
    start, end = span
    starts, ends = timeline.spans_seconds.T
    first = min(int(np.searchsorted(ends, start, side="right")), len(ends) - 1)
    stop = max(int(np.searchsorted(starts, end, side="left")), first + 1)
    spans = np.clip(timeline.spans_seconds[first:stop] - start, 0.0, end - start)
    cuts = timeline.shot_boundaries_seconds
    cuts = None if cuts is None else cuts[(start < cuts) & (cuts < end)] - start
    return Timeline(timeline.rows[first:stop], spans, end - start, cuts)


def draw_sample(sample: Sample, settings: "ModelSettings", rng: np.random.Generator) -> Sample:
    """A training sample, pooled. If its video is longer than a window, it is cropped to a random one."""
    if sample.wrong and not settings.reads_every_row:
        # All that is known to lack the query is the wrong hit itself.
        sample = Sample(crop(sample.timeline, sample.wrong[0]), sample.query)
    if not sample.wrong:
        sample = crop_window(sample, settings.window_seconds, rng, empty=rng.random() < _EMPTY_WINDOW_SHARE)
    return replace(sample, timeline=pool(sample.timeline, settings.pooling, settings.clips))


def crop_window(sample: Sample, window_seconds: float, rng: np.random.Generator, empty: bool = False) -> Sample:
    """A window around the centre of a true moment or, if `empty` and there is room, beside it."""
    last_start = sample.timeline.duration_seconds - window_seconds
    if window_seconds == 0 or last_start <= 0:
        return sample
    start = rng.uniform(0.0, last_start)
    if sample.truth:
        first, last = sample.truth[rng.integers(len(sample.truth))]
        room_before, room_after = max(first - window_seconds, 0.0), max(last_start - last, 0.0)
        if empty and room_before + room_after > 0:
            start = rng.uniform(0.0, room_before + room_after)
            start = start if start < room_before else start - room_before + last
        else:
            centre = (first + last) / 2
            start = rng.uniform(*np.clip([centre - window_seconds, centre], 0.0, last_start))
    window = crop(sample.timeline, (start, start + window_seconds))
    inside = ((max(first - start, 0.0), min(last - start, window.duration_seconds)) for first, last in sample.truth)
    return Sample(window, sample.query, tuple((first, last) for first, last in inside if last > first))


def nms_threshold(settings: "ModelSettings") -> float:
    return getattr(settings, "nms_threshold", _NMS_THRESHOLD)


def _batched(items: Iterator) -> Iterator[list]:
    while batch := list(islice(items, _BATCH_SIZE)):
        yield batch


def _merge(parts: list[Answer], windows: list[Span], settings: "ModelSettings", top: int) -> Answer:
    if len(parts) == 1:
        return Answer(parts[0].moments[:top], parts[0].found, parts[0].curves, parts[0].word_attention)

    duration = windows[-1][1]
    margin = settings.window_seconds / settings.clips / 2
    whole: list[Moment] = []
    cut_off: list[Moment] = []
    for part, (start, end) in zip(parts, windows, strict=True):
        for moment in part.moments:
            placed = Moment(start + moment.start_seconds, min(start + moment.end_seconds, end), moment.score)
            at_edge = (start > 0 and placed.start_seconds < start + margin) or (
                end < duration and placed.end_seconds > end - margin
            )
            # The neighbouring window sees all of a short moment that this one's edge runs through.
            short = placed.end_seconds - placed.start_seconds < settings.window_seconds / 2 - margin
            (cut_off if at_edge and short else whole).append(placed)
    moments = whole or cut_off
    spans = np.array([(moment.start_seconds, moment.end_seconds) for moment in moments]).reshape(-1, 2)
    best = nms(spans, np.array([moment.score for moment in moments]), nms_threshold(settings), top)
    curves = {name: _join([part.curves[name] for part in parts], windows) for name in parts[0].curves}
    return Answer(best, curves=curves)


def _join(curves: list[Curve], windows: list[Span]) -> Curve:
    """Each time takes its value from the window whose centre is nearest."""
    centres = np.mean(windows, axis=1)
    borders = [-np.inf, *(centres[:-1] + centres[1:]) / 2, np.inf]
    times, values = [], []
    for index, (curve, (start, _)) in enumerate(zip(curves, windows, strict=True)):
        placed = curve.times_seconds + start
        own = (placed >= borders[index]) & (placed < borders[index + 1])
        times.append(placed[own])
        values.append(curve.values[own])
    return Curve(np.concatenate(times), np.concatenate(values))
