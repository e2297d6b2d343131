"""Which parts of the videos a large model is shown, when it can't be shown everything."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grounding.arrays import runs
from workflows.refiners.candidates import Candidate
from workflows.workspace.videos import VideoFile

SECONDS = 128
# A second's weight is the exponential of this many times its similarity, blurred over about these seconds.
SHARPNESS = 3.0
BLUR_SECONDS = 4.0
# A chosen second brings this many on each side, so that the model sees more than a glimpse.
_MARGIN_SECONDS = 2


@dataclass(frozen=True)
class Excerpt:
    video: VideoFile
    start_seconds: float
    end_seconds: float


def shortlist(
    ranked: Sequence[Candidate],
    seconds: int = SECONDS,
    sharpness: float = SHARPNESS,
    blur_seconds: float = BLUR_SECONDS,
) -> list[Excerpt]:
    """The parts of the candidates' segments that are likeliest to hold the moment, of at most `seconds` in all.

    Videos come in the order of their best candidates, and each one's excerpts in order of time.
    """
    by_video: dict[VideoFile, list[Candidate]] = {}
    for candidate in ranked:
        if candidate.segment.timeline:
            by_video.setdefault(candidate.segment.video, []).append(candidate)
    weights = [_weights(own, sharpness, blur_seconds) for own in by_video.values()]
    if not weights:
        return []
    chosen = np.split(_heaviest(np.concatenate(weights), seconds), np.cumsum([len(each) for each in weights]))
    excerpts = []
    for (video, own), is_chosen in zip(by_video.items(), chosen, strict=False):
        bounds = np.array([_bounds(candidate) for candidate in own])
        excerpts += [Excerpt(video, *span) for span in runs(is_chosen).clip(bounds.min(), bounds.max()).tolist()]
    return excerpts


def _bounds(candidate: Candidate) -> tuple[float, float]:
    segment = candidate.segment
    return segment.start_seconds, segment.start_seconds + (segment.timeline.duration_seconds if segment.timeline else 0)


def _weights(candidates: Sequence[Candidate], sharpness: float, blur_seconds: float) -> np.ndarray:
    """For each second of one video; -1 outside its segments, and in a margin that parts it from the next video."""
    weights = np.full(math.ceil(max(_bounds(each)[1] for each in candidates)) + _MARGIN_SECONDS, -1.0)
    for segment, first in {each.segment: each for each in candidates}.items():
        start, end = _bounds(first)
        seconds = np.arange(math.floor(start), math.ceil(end))
        if first.answer.found is not None and first.answer.curves:
            # Interpolation could pass over the one row of a brief shot, so each row also counts in its own second.
            curve = next(iter(first.answer.curves.values()))
            levels = np.interp(seconds + 0.5, curve.times_seconds + start, curve.values)
            np.maximum.at(
                levels, (curve.times_seconds + start - seconds[0]).astype(int).clip(0, len(seconds) - 1), curve.values
            )
            own = np.exp(sharpness * levels)
        else:
            own = np.zeros(len(seconds))
            for moment in (each.moment for each in candidates if each.segment is segment):
                own[(moment.start_seconds < seconds + 1) & (seconds < moment.end_seconds)] += moment.score
        reach = math.ceil(3 * blur_seconds)
        blur = np.exp(-0.5 * (np.arange(-reach, reach + 1) / blur_seconds) ** 2)
        weights[seconds] = np.maximum(weights[seconds], np.convolve(own, blur)[reach:-reach])
    return weights


def _heaviest(weights: np.ndarray, count: int) -> np.ndarray:
    chosen, is_inside = np.zeros(len(weights), bool), weights >= 0
    for second in np.argsort(-weights, kind="stable")[: min(count, is_inside.sum())]:
        near = slice(max(0, second - _MARGIN_SECONDS), second + _MARGIN_SECONDS + 1)
        if (added := int((is_inside[near] & ~chosen[near]).sum())) <= count:
            chosen[near], count = is_inside[near], count - added
    return chosen
