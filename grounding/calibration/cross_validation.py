"""Fits all the weights, and measures them on videos that the fit did not see."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grounding.calibration.examples import LabelledVideo, joined
from grounding.calibration.relevance_weights import Peaks, fit_relevance
from grounding.calibration.span_weights import SpanSample, fit_span_weights, span_samples
from grounding.moments import iou
from grounding.samples import Query
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.constants import Constants

FOLDS = 3

# A file is weighted by the square root of its number of labels, so that a large one doesn't drown a small one. At this
# size a label counts once.
_USUAL_LABELS = 150
# One label in this many is also used in a long video, made by joining the others.
_EVERY = 4
_RIGHT_IOU = 0.5
# Together, the 50 unlikely queries count as much as a file of labels.
_UNLIKELY_WEIGHT = 3.0


@dataclass(frozen=True)
class Figures:
    """In percent, of each query's best moment."""

    miou: float
    right: float
    mean_score: float
    found: float
    found_if_absent: float
    own_video_first: float


def cross_validate(
    sets: Mapping[str, Sequence[LabelledVideo]],
    unlikely: Sequence[Query],
    bank_vectors: np.ndarray,
    start: Constants,
    advance: Callable[[float], None] = lambda share: None,
) -> tuple[Constants, dict[str, Figures], dict[str, Figures]]:
    """The constants fitted to everything, and each set's figures with `start` and cross-validated."""
    first_rule = ZeroShot(bank_vectors, start)
    weights = {name: math.sqrt(_USUAL_LABELS / sum(len(v.queries) for v in videos)) for name, videos in sets.items()}
    samples: list[SpanSample] = []
    for name, videos in sets.items():
        by_fold = ([video for video in videos if video.fold == fold] for fold in range(FOLDS))
        for video in (*videos, *(joined(some, _EVERY) for some in by_fold if some)):
            samples += span_samples(first_rule, video, weights[name])
        advance(0.4 / len(sets))

    library = _Library(first_rule, sets, unlikely)
    query_weights = np.array([weights.get(name, _UNLIKELY_WEIGHT) for name in library.sets])

    def fit(held_out: int | None) -> Constants:
        spans = fit_span_weights([sample for sample in samples if sample.fold != held_out], start)
        is_seen = library.folds != held_out
        rows = library.is_own[:, ~is_seen].sum(axis=1) == 0
        relevance = fit_relevance(
            library.peaks.subset(rows, is_seen), library.is_own[rows][:, is_seen], query_weights[rows], start.relevance
        )
        advance(0.6 / (FOLDS + 1))
        return replace(spans, relevance=relevance)

    rules = [ZeroShot(bank_vectors, fit(fold)) for fold in range(FOLDS)]
    before, after = (
        {name: library.figures(name, videos, by_fold) for name, videos in sets.items()}
        for by_fold in ([first_rule] * FOLDS, rules)
    )
    return fit(None), before, after


class _Library:
    """Every query put to every video. A video that stands in several sets counts once, with all its labels."""

    def __init__(self, rule: ZeroShot, sets: Mapping[str, Sequence[LabelledVideo]], unlikely: Sequence[Query]) -> None:
        videos: dict[bytes, LabelledVideo] = {}
        queries, owners, self.sets = list(unlikely), [b""] * len(unlikely), [""] * len(unlikely)
        for name, own in sets.items():
            for video in own:
                known = videos.get(key := video.timeline.rows[:2].tobytes())
                videos[key] = replace(video, queries=[*(known.queries if known else ()), *video.queries])
                queries += video.queries
                owners += [key] * len(video.queries)
                self.sets += [name] * len(video.queries)
        self.peaks = Peaks.of(rule, queries, list(videos.values()))
        self.is_own = np.array([[owner == key for key in videos] for owner in owners])
        self.folds = np.array([video.fold for video in videos.values()])

    def figures(self, name: str, videos: Sequence[LabelledVideo], by_fold: Sequence[ZeroShot]) -> Figures:
        best, ious = [], []
        for video in videos:
            vectors, texts = (
                np.array([query.vector for query in video.queries]),
                [query.text for query in video.queries],
            )
            for answer, truth in zip(
                by_fold[video.fold].answer(video.timeline, vectors, 1, texts), video.truths, strict=True
            ):
                best.append(moment := answer.moments[0])
                ious.append(iou((moment.start_seconds, moment.end_seconds), truth).max())
        in_set, false_alarms, is_first = np.equal(self.sets, name), [], []
        for fold, rule in enumerate(by_fold):
            constants, is_present = rule.constants.relevance, self.peaks.is_present
            columns = self.is_own[in_set].any(axis=0) & (self.folds == fold)
            false_alarms += [*(self.peaks.over_chance(constants)[~is_present & columns] >= -constants["margin"])]
            rows = in_set & self.is_own[:, columns].any(axis=1)
            is_first += [*is_present[rows, self.peaks.levels(constants)[rows].argmax(axis=1)]]
        scores, fits = [moment.score for moment in best], [bool(moment.fits) for moment in best]
        every = ious, [each > _RIGHT_IOU for each in ious], scores, fits, false_alarms, is_first
        return Figures(*(100 * float(sum(column)) / max(len(column), 1) for column in every))
