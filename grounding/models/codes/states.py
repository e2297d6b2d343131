"""States: the sets of codes that may hold at one time. Codes that never overlap in the labels share no state."""

from collections.abc import Iterable

import numpy as np

from grounding.samples import Sample

# Coders' boundaries are inexact, so two codes go together only if they share this much of the rarer one's time.
_LEAST_SHARED = 0.1
_TIMES_PER_ROW = 4


def active_codes(sample: Sample, times_seconds: np.ndarray, codes: int, wrong: bool = False) -> np.ndarray:
    """(times, codes): whether each code holds at each time, or else whether it was judged `wrong` there."""
    starts, ends = np.reshape(sample.wrong if wrong else sample.truth, (-1, 2)).T
    inside = (starts <= times_seconds[:, None]) & (times_seconds[:, None] < ends)
    ids = np.split(np.asarray(sample.query.word_ids), [len(sample.truth)])[wrong]
    return inside @ (ids[:, None] == np.arange(codes))


def allowed_states(video: Sample, times_seconds: np.ndarray, states: np.ndarray) -> np.ndarray:
    """(times, states). A coded video allows one at a time, and verdicts all those that don't contradict them."""
    active = active_codes(video, times_seconds, states.shape[1])
    if video.is_complete:
        return nearest_states(active, states)[:, None] == np.arange(len(states))
    return ~(active @ ~states.T) & ~(active_codes(video, times_seconds, states.shape[1], wrong=True) @ states.T)


def find_states(videos: Iterable[Sample], codes: int) -> np.ndarray:
    """(states, codes). The first is that of no code, then comes each code alone, and then what the labels combine."""
    active = np.concatenate([active_codes(video, _fine_times(video), codes) for video in videos if video.is_complete])
    seen, counts = np.unique(active, axis=0, return_counts=True)
    shared = (seen.T * counts) @ seen
    apart = shared < _LEAST_SHARED * np.minimum.outer(shared.diagonal(), shared.diagonal())
    combined = [state for state in seen if state.sum() > 1 and not apart[np.ix_(state, state)].any()]
    return np.array([np.zeros(codes), *np.eye(codes), *combined], bool)


def nearest_states(active: np.ndarray, states: np.ndarray) -> np.ndarray:
    """For (times, codes), the state with the most of the active codes and no other."""
    return (np.where(active, 1.0, -len(states)) @ states.T).argmax(axis=1)


def count_transitions(videos: Iterable[Sample], states: np.ndarray) -> np.ndarray:
    """(states, states): how often a row in one state is followed by a row in the other."""
    counts = np.zeros((len(states), len(states)))
    for video in (video for video in videos if video.is_complete):
        path = nearest_states(active_codes(video, video.timeline.spans_seconds.mean(axis=1), states.shape[1]), states)
        np.add.at(counts, (path[:-1], path[1:]), 1)
    return counts


def _fine_times(video: Sample) -> np.ndarray:
    starts, ends = video.timeline.spans_seconds.T
    return np.linspace(starts, ends, 2 * _TIMES_PER_ROW + 1)[1::2].ravel()
