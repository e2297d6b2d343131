"""Fits all the weights, and measures them on videos that the fit did not see."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grounding.calibration.examples import LabelledVideo, filled, joined
from grounding.calibration.score_weights import RIGHT_IOU, Outcome, fit_score_weights, outcomes
from grounding.calibration.span_weights import SpanSample, fit_span_weights, span_samples
from grounding.samples import Query
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.constants import Constants
from grounding.zero_shot.decision import is_found, score

FOLDS = 3

# A set counts by the root of its size, so that a large one doesn't drown a small one. At this size a label counts once.
_USUAL_LABELS = 150
# One label in this many also makes a long video, and a video that the moment fills.
_EVERY = 4
_FOREIGN_QUERIES, _UNLIKELY_QUERIES = 5, 25
_RANKS = 3
# What each kind of case counts for in scores, beside a set's own labels.
_SHARES = {"own": 1.0, "filled": 0.15, "foreign": 0.15, "unlikely": 0.15, "library": 0.12}


@dataclass(frozen=True)
class Figures:
    """In percent, of each query's best moment."""

    miou: float
    right: float
    mean_score: float
    found: float
    found_if_absent: float


def cross_validate(
    sets: Mapping[str, Sequence[LabelledVideo]],
    unlikely: Sequence[Query],
    bank_vectors: np.ndarray,
    start: Constants,
    advance: Callable[[float], None] = lambda share: None,
) -> tuple[Constants, dict[str, Figures], dict[str, Figures]]:
    """The constants fitted to everything, and each set's figures with `start` and cross-validated."""
    first_rule = ZeroShot(bank_vectors, start)
    samples: list[SpanSample] = []
    labels = {name: sum(len(video.queries) for video in videos) for name, videos in sets.items()}
    for name, videos in sets.items():
        by_fold = ([video for video in videos if video.fold == fold] for fold in range(FOLDS))
        for video in (*videos, *(joined(some, _EVERY) for some in by_fold if some)):
            samples += span_samples(first_rule, video, math.sqrt(_USUAL_LABELS / labels[name]))
        advance(0.3 / len(sets))
    rules = [
        ZeroShot(bank_vectors, fit_span_weights([sample for sample in samples if sample.fold != fold], start))
        for fold in range(FOLDS)
    ]
    advance(0.2)

    # Scores are fitted to the moments of rules that never saw their videos, or they would be too sure.
    queries = [query for videos in sets.values() for video in videos for query in video.queries]
    random, before, held_out, weighted = np.random.default_rng(0), {}, {}, []
    for name, videos in sets.items():
        cases = _cases(videos, queries, unlikely, random)
        results = {
            kind: [each for case in some for each in outcomes(rules[case.fold], case, _RANKS if kind == "own" else 1)]
            for kind, some in cases.items()
        }
        # A search shows the videos that fit a query best, also when it is in none of them.
        results["library"] = list({each.text: each for each in sorted(results["unlikely"], key=_level)}.values())
        for kind, some in results.items():
            total = _SHARES[kind] * math.sqrt(_USUAL_LABELS * labels[name])
            count = sum(each.rank == 0 for each in some)
            weighted += [replace(each, weight=total / count / (1 + each.rank) ** 2) for each in some]
        held_out[name] = results["own"] + results["foreign"]
        earlier = (each for case in cases["own"] + cases["foreign"] for each in outcomes(first_rule, case, 1))
        before[name] = _figures(earlier, [start] * FOLDS)
        advance(0.5 / len(sets))
    scorers = [fit_score_weights([each for each in weighted if each.fold != fold], start) for fold in range(FOLDS)]
    after = {name: _figures(some, scorers) for name, some in held_out.items()}
    return fit_score_weights(weighted, fit_span_weights(samples, start)), before, after


def _cases(
    videos: Sequence[LabelledVideo], queries: Sequence[Query], unlikely: Sequence[Query], random: np.random.Generator
) -> dict[str, list[LabelledVideo]]:
    def asked_in_vain(video: LabelledVideo, pool: Sequence[Query], count: int) -> LabelledVideo:
        own = {query.text for query in video.queries}
        drawn = [pool[place] for place in random.permutation(len(pool)) if pool[place].text not in own][:count]
        return replace(video, queries=drawn, truths=[()] * len(drawn))

    return {
        "own": list(videos),
        "filled": [filled(video, index) for video in videos for index in range(0, len(video.queries), _EVERY)],
        "foreign": [asked_in_vain(video, queries, _FOREIGN_QUERIES) for video in videos],
        "unlikely": [asked_in_vain(video, unlikely, _UNLIKELY_QUERIES) for video in videos],
    }


def _level(outcome: Outcome) -> float:
    return outcome.signs["level"]


def _figures(results: Iterable[Outcome], by_fold: Sequence[Constants]) -> Figures:
    best = [each for each in results if each.rank == 0]
    own = [each for each in best if each.present]
    columns = (
        [each.iou for each in own],
        [each.iou > RIGHT_IOU for each in own],
        [score(each.signs, by_fold[each.fold]) for each in own],
        [is_found(each.signs, by_fold[each.fold]) for each in own],
        [is_found(each.signs, by_fold[each.fold]) for each in best if not each.present],
    )
    return Figures(*(100 * sum(column) / max(len(column), 1) for column in columns))
