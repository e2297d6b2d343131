"""From each row's evidence for each state to events, through a hidden Markov model of the labels' order and lengths.

Whole paths through the states are sampled from the posterior. A span's score is its mean IoU with the paths' own runs.
"""

from dataclasses import replace

import numpy as np

from grounding.arrays import runs
from grounding.moments import Answer, Curve, nms

# Neighbouring rows make the same mistakes, so a usual event's rows together count as only a few observations. Nothing
# tells how many in new footage, so paths are sampled for each of these.
_OBSERVATIONS_PER_EVENT = np.array([16.0, 6.0, 2.5])
_PATHS_FOR_EACH = 42
# Where events last this many rows, a state has two phases in turn, which makes very short events unlikely.
_ROWS_FOR_TWO_PHASES = 8
# The transitions hold how common a state is, so this much of that is taken out of the evidence.
_PRIOR_REMOVED = 0.8
# Added to the count of each change of state, so that an order that the labels lack stays possible.
_UNSEEN_CHANGES = 0.2
# From this score on a span is an event.
_FITTING_SCORE = 0.35
_NMS_THRESHOLD = 0.6
_MOST_OTHER_SPANS = 2000
_FEWEST_RUNS = _PATHS_FOR_EACH


def decode(
    log_probabilities: np.ndarray, spans_seconds: np.ndarray, states: np.ndarray, transitions: np.ndarray, top: int
) -> list[Answer]:
    """An answer for each code: its events, which fit, and then other spans, up to `top` moments in all."""
    paths = _sample_paths(log_probabilities, transitions)
    by_code = [_Paths(own[paths], _likeliest_span(log_probabilities, transitions, own)) for own in states.T]
    answers = []
    for own, events in zip(by_code, _events(by_code, states), strict=True):
        best = np.argsort(-own.scores, kind="stable")[:_MOST_OTHER_SPANS]
        spans, scores = np.concatenate([events, own.spans[best]]), np.append(own.scores_of(events), own.scores[best])
        seconds = spans_seconds[spans - [0, 1], [0, 1]]
        # A span that lost its rows to a better one is no event, so its score is brought below theirs.
        others = scores[len(events) :]
        others *= min(1.0, 0.99 * _FITTING_SCORE / max(others.max(), 1e-9))
        moments = tuple(
            replace(moment, fits=moment.score >= _FITTING_SCORE) for moment in nms(seconds, scores, _NMS_THRESHOLD, top)
        )
        answers.append(
            Answer(moments, bool(len(events)), {"probability": Curve(spans_seconds.mean(axis=1), own.curve)})
        )
    return answers


def _likeliest_span(log_probabilities: np.ndarray, counts: np.ndarray, has_code: np.ndarray) -> np.ndarray:
    """The first row and the stop of the span of a code's usual length that has the most evidence for it."""
    usual_rows = counts[has_code].sum() / max(counts[np.ix_(has_code, ~has_code)].sum(), 1)
    length = int(np.clip(usual_rows, 1, len(log_probabilities)))
    sums = np.append(0, log_probabilities[:, has_code].max(axis=1).cumsum())
    return (sums[length:] - sums[:-length]).argmax() + np.array([0, length])


class _Paths:
    """One code in the sampled paths, given as (paths, T) booleans. `spans` are its runs, as first row and stop."""

    def __init__(self, is_active: np.ndarray, likeliest: np.ndarray) -> None:
        self.curve, rows = is_active.mean(axis=0), np.arange(is_active.shape[1], dtype=np.int32)
        # For each path and row, where the run through it begins and stops. Outside a run, the stop comes first.
        self._firsts = np.maximum.accumulate(np.where(is_active, 0, rows + 1), axis=1)
        self._stops = np.minimum.accumulate(np.where(is_active, len(rows), rows)[:, ::-1], axis=1)[:, ::-1]
        sampled = runs(np.pad(is_active, ((0, 0), (0, 1))).ravel()) % (len(rows) + 1)
        self.spans = np.vstack([likeliest, np.unique(sampled, axis=0)])
        self.scores = self.scores_of(self.spans)
        # Where hardly a path has the code, the likeliest span is a better answer than any of their runs.
        if len(sampled) < _FEWEST_RUNS:
            self.scores[0] = self.scores.max()

    def scores_of(self, spans: np.ndarray) -> np.ndarray:
        """Only the run through a span's middle can have an IoU over a half with it, so only that one is compared."""
        middles = (spans.sum(axis=1) - 1) // 2
        firsts, stops = self._firsts[:, middles], self._stops[:, middles]
        shared = np.maximum(np.minimum(stops, spans[:, 1]) - np.maximum(firsts, spans[:, 0]), 0)
        return (shared / (np.maximum(stops, spans[:, 1]) - np.minimum(firsts, spans[:, 0]))).mean(axis=0)


def _events(by_code: list[_Paths], states: np.ndarray) -> list[np.ndarray]:
    """Each code's events. The best spans claim their rows first, and others are trimmed to the rows that are left."""
    excludes = ~(states.T @ states) | np.eye(len(by_code), dtype=bool)
    is_free = np.ones((len(by_code), len(by_code[0].curve)), bool)
    candidates = [
        (score, code, first, stop)
        for code, own in enumerate(by_code)
        for score, (first, stop) in zip(own.scores.tolist(), own.spans.tolist(), strict=True)
        if score >= _FITTING_SCORE
    ]
    events: list[list[np.ndarray]] = [[] for _ in by_code]
    for _, code, first, stop in sorted(candidates, reverse=True):
        if 2 * is_free[code, first:stop].sum() > stop - first:
            span = first + max(runs(is_free[code, first:stop]), key=np.ptp)
            if by_code[code].scores_of(span[None])[0] >= _FITTING_SCORE:
                events[code].append(span)
                is_free[excludes[code], span[0] : span[1]] = False
                # Two events of one code don't touch.
                is_free[code, max(span[0] - 1, 0) : span[1] + 1] = False
    return [np.array(own, int).reshape(-1, 2) for own in events]


def _sample_paths(log_probabilities: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(paths, T) states, by forward filtering and backward sampling."""
    rows = counts.sum(axis=1)
    usual_rows = (rows[1:].sum() + 1) / ((rows - counts.diagonal())[1:].sum() + 1)
    transitions = _transitions(counts, usual_rows)
    evidence = np.tile(log_probabilities - _PRIOR_REMOVED * np.log(rows + usual_rows), len(transitions) // len(counts))
    weights = np.minimum(_OBSERVATIONS_PER_EVENT / usual_rows, 1)[:, None]

    filtered, belief = np.empty((len(evidence), len(weights), len(transitions))), 1.0
    for row, own in enumerate(evidence):
        belief = belief * np.exp(weights * np.maximum(own - own.max(), -100))
        filtered[row] = belief / belief.sum(axis=1, keepdims=True)
        belief = filtered[row] @ transitions

    random, ahead = np.random.default_rng(0), np.ones(1)
    paths = np.empty((_PATHS_FOR_EACH, len(weights), len(evidence)), np.int32)
    for row in reversed(range(len(evidence))):
        passed = (filtered[row] * ahead).cumsum(axis=-1)
        paths[..., row] = (passed < random.random((*paths.shape[:2], 1)) * passed[..., -1:]).sum(axis=-1)
        ahead = transitions.T[paths[..., row]]
    return paths.reshape(-1, len(evidence)) % len(counts)


def _transitions(counts: np.ndarray, usual_rows: float) -> np.ndarray:
    """From each state to each. With two phases, all the first ones are followed by all the second ones."""
    changes = counts - np.diag(counts.diagonal())
    leaving = (changes.sum(axis=1) + 1) / (counts.sum(axis=1) + 1 + usual_rows)
    changes += _UNSEEN_CHANGES * (1 - np.eye(len(counts)))
    following = changes / changes.sum(axis=1, keepdims=True)
    if usual_rows < _ROWS_FOR_TWO_PHASES:
        return np.diag(1 - leaving) + leaving[:, None] * following
    leaving = np.minimum(2 * leaving, 0.95)
    return np.block([[np.diag(1 - leaving), np.diag(leaving)], [leaving[:, None] * following, np.diag(1 - leaving)]])
