"""How well two tables of events agree: by events, by counts and durations, and over time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from grounding.evaluation.events import LEAST_IOU, count_hits
from grounding.moments import Span

# A point has no length, so any overlap with the second around it is a hit.
_ANY_OVERLAP = 1e-9


@dataclass(frozen=True)
class Event:
    video: str
    code: str
    span: Span
    # Then `span` is the second around it.
    is_point: bool = False

    @property
    def seconds(self) -> float:
        return 0.0 if self.is_point else self.span[1] - self.span[0]


@dataclass(frozen=True)
class Agreement:
    """In percent, but for the counts and kappa. A figure is None where nothing was there to divide by."""

    true_events: int
    found_events: int
    precision: float | None
    recall: float | None
    f1: float | None
    # The sum of the errors for each video and code, over the true total.
    count_error: float | None
    duration_error: float | None
    # Cohen's, over continuous time. For all codes at once, each set of active codes is a category.
    kappa: float | None


def agreement(
    truth: Sequence[Event], found: Sequence[Event], durations_seconds: Mapping[str, float]
) -> tuple[Agreement, dict[str, Agreement]]:
    """For all codes together, and for each."""
    codes = sorted({event.code for event in (*truth, *found)})
    sides: dict[tuple[str, str], tuple[list[Event], list[Event]]] = defaultdict(lambda: ([], []))
    for side, events in enumerate((truth, found)):
        for event in events:
            sides[event.video, event.code][side].append(event)
    sums = np.zeros((len(codes), 6))
    for (_, code), (true, other) in sides.items():
        least = _ANY_OVERLAP if any(event.is_point for event in true + other) else LEAST_IOU
        hits = count_hits([event.span for event in true], [event.span for event in other], least)
        seconds, other_seconds = (sum(event.seconds for event in own) for own in (true, other))
        errors = abs(len(true) - len(other)), abs(seconds - other_seconds)
        sums[codes.index(code)] += len(true), len(other), hits, seconds, *errors

    lengths, active = [], []
    for video, duration in durations_seconds.items():
        own = [sides.get((video, code), ([], [])) for code in codes]
        times = [time for pair in own for events in pair for event in events for time in event.span]
        edges = np.unique(np.clip([0, duration, *times], 0, duration))
        lengths.append(np.diff(edges))
        active.append([[_is_active(events, edges[:-1]) for events in pair] for pair in own])
    weights, both = np.concatenate(lengths), np.concatenate(active, axis=2)
    by_code = {code: _figures(sums[n], _kappa(both[n : n + 1], weights)) for n, code in enumerate(codes)}
    return _figures(sums.sum(axis=0), _kappa(both, weights)), by_code


def _is_active(events: Sequence[Event], times_seconds: np.ndarray) -> np.ndarray:
    starts, ends = np.sort(np.reshape([event.span for event in events], (-1, 2)), axis=0).T
    return np.searchsorted(starts, times_seconds, "right") > np.searchsorted(ends, times_seconds, "right")


def _kappa(active: np.ndarray, weights: np.ndarray) -> float | None:
    """From (codes, 2 sides, n) booleans for n pieces of time, and their lengths."""
    kinds, categories = np.unique(active.reshape(len(active), -1), axis=1, return_inverse=True)
    first, second = categories.reshape(2, -1)
    shares = weights / weights.sum()
    by_chance = np.bincount(first, shares, kinds.shape[1]) @ np.bincount(second, shares, kinds.shape[1])
    return float((shares @ (first == second) - by_chance) / (1 - by_chance)) if by_chance < 1 - 1e-12 else None


def _figures(sums: np.ndarray, kappa: float | None) -> Agreement:
    true, found, hits, seconds, count_error, duration_error = sums.tolist()
    ratios = (hits, found), (hits, true), (2 * hits, true + found), (count_error, true), (duration_error, seconds)
    precision, recall, f1, count, duration = (100 * part / whole if whole else None for part, whole in ratios)
    return Agreement(int(true), int(found), precision, recall, f1, count, duration, kappa)
