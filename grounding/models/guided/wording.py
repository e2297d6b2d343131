"""What a user's words mean in their footage, fitted in closed form from the labels.

A query's direction is mapped linearly: the ways in which sentences about one moment differ are damped, and a ridge
regression adds what the moments with similar sentences looked like. Cross-validation decides how much it adds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grounding.arrays import unit
from grounding.samples import Sample
from grounding.zero_shot.constants import Constants
from grounding.zero_shot.relevance import context, least_level, levels
from grounding.zero_shot.similarity import Similarity

OWN_SENTENCES = 512
"""How many of the training queries join the background at most."""

# In mean variances between sentences about one moment. The floor stands for a hundred such sentences.
_DAMPED_FROM = 6.0
_SCATTER_FLOOR = 30.0
_RIDGE = 2.0
_STRENGTHS = np.array([0, 0.25, 0.5, 1, 2, 4, 8])

_FOLDS = 4
_MOST_PROBES = 1500
# The learned words should be found in a video of this length.
_FOUND_IN_SECONDS = 30
_ROWS_INSIDE = 4
_ROWS_OUTSIDE = 12
_SHARPNESS = 2.0
# About where zero-shot's threshold lies among absent queries.
_ABSENT_QUANTILE = 0.85
_MISSED_QUANTILE = 0.05


class Wording(Similarity):
    """Similarity with each direction mapped by (D + 1, D) `mapping`, and the user's own ones in the background."""

    def __init__(
        self, bank_vectors: np.ndarray, constants: Constants, mapping: np.ndarray, own_directions: np.ndarray
    ) -> None:
        self._mapping = mapping
        super().__init__(bank_vectors, constants)
        self.background = np.concatenate([self.background, self.mapped(own_directions)])

    def direction(self, query_vectors: np.ndarray) -> np.ndarray:
        return self.mapped(super().direction(query_vectors))

    def mapped(self, directions: np.ndarray) -> np.ndarray:
        return unit(directions @ self._mapping[:-1] + self._mapping[-1])


@dataclass(frozen=True)
class TrainingPairs:
    """The training set, as far as wording goes: n queries on m distinct moments."""

    # (n, D), and each query's moment.
    directions: np.ndarray
    moments: np.ndarray
    # (m, D): each moment's mean row; and its video.
    pictures: np.ndarray
    videos: np.ndarray
    # For some of the queries, rows from inside their moment and then from outside: (p,) and (p, rows, D).
    probed: np.ndarray
    probes: np.ndarray


def read_labels(samples: Sequence[Sample], similarity: Similarity) -> TrainingPairs | None:
    """One pass over the samples. None when not one has a moment."""
    videos: dict[tuple[float, bytes], int] = {}
    known: dict[tuple[int, tuple], int] = {}
    vectors: list[np.ndarray] = []
    pictures: list[np.ndarray] = []
    moments, probed, probes = [], [], []
    every = max(1, -(-len(samples) // _MOST_PROBES))
    for index, sample in enumerate(samples):
        if not sample.truth or sample.query.vector is None:
            continue
        rows, (starts, ends) = sample.timeline.rows, sample.timeline.spans_seconds.T
        video = videos.setdefault((sample.timeline.duration_seconds, rows[len(rows) // 2].tobytes()), len(videos))
        shared = np.max([np.minimum(ends, end) - np.maximum(starts, start) for start, end in sample.truth], axis=0)
        inside = shared >= min(shared.max(), shared.max() / 2)  # The nearest row, if none overlaps.
        moments.append(known.setdefault((video, sample.truth), len(known)))
        if len(known) > len(pictures):
            pictures.append(unit(unit(rows[inside]).mean(axis=0)))
        if index % every == 0 and not inside.all():
            probed.append(len(vectors))
            chosen = [_evenly(np.flatnonzero(inside), _ROWS_INSIDE), _evenly(np.flatnonzero(~inside), _ROWS_OUTSIDE)]
            probes.append(unit(rows[np.concatenate(chosen)]))
        vectors.append(sample.query.vector)
    if not vectors:
        return None
    return TrainingPairs(
        similarity.direction(np.stack(vectors)),
        np.array(moments),
        np.stack(pictures),
        np.array([video for video, _ in known]),
        np.array(probed, dtype=int),
        np.array(probes, dtype=np.float32),
    )


def own_directions(directions: np.ndarray) -> np.ndarray:
    """The distinct training queries that join the background."""
    distinct = directions[np.sort(np.unique(directions.sum(axis=1), return_index=True)[1])]
    return _evenly(distinct, min(len(distinct), OWN_SENTENCES))


def fit_mapping(labels: TrainingPairs, bank_vectors: np.ndarray, constants: Constants) -> tuple[np.ndarray, float]:
    """The mapping, and what to add to its curves so that an absent query is as rarely found as by zero-shot."""
    # Moments of one video look alike, so they are held out together if there are videos enough.
    groups = labels.videos if labels.videos.max() + 1 >= _FOLDS else np.arange(len(labels.videos))
    folds = groups[labels.moments] % _FOLDS
    plain = Similarity(bank_vectors, constants)
    losses, shifts = np.zeros(len(_STRENGTHS)), []
    for fold in range(_FOLDS):
        held_out = folds[labels.probed] == fold
        if not held_out.any() or (folds == fold).all():
            continue
        damping, regression = _fit_parts(labels, folds != fold)
        own = own_directions(labels.directions[folds != fold])
        directions, probes = labels.directions[labels.probed[held_out]], labels.probes[held_out]
        # Half the list away, a query most likely belongs to another video.
        absent = np.roll(directions, len(directions) // 2, axis=0)
        usual = _presence(_curves(plain, probes, absent)[0], _ABSENT_QUANTILE, constants)
        shifts.append(np.zeros(len(_STRENGTHS)))
        for place, strength in enumerate(_STRENGTHS.tolist()):
            wording = Wording(bank_vectors, constants, damping + strength * regression, own)
            curves, absent_curves = _curves(wording, probes, wording.mapped(directions), wording.mapped(absent))
            losses[place] += _ranking_loss(curves)
            # Where the same actions recur in every video, the absent queries are not absent, and would ask too much.
            needed = least_level(_FOUND_IN_SECONDS, constants.relevance)
            least = min(0.0, needed - _presence(curves, _MISSED_QUANTILE, constants))
            shifts[-1][place] = max(usual - _presence(absent_curves, _ABSENT_QUANTILE, constants), least)
    # Averaged by likelihood, since a few labels can't tell the strengths apart. Strong ones need evidence.
    losses += _STRENGTHS
    belief = np.exp(losses.min() - losses)
    belief /= belief.sum()
    damping, regression = _fit_parts(labels, np.ones(len(folds), dtype=bool))
    shift = float(np.mean(shifts, axis=0) @ belief) if shifts else 0.0
    return damping + float(belief @ _STRENGTHS) * regression, shift


def _fit_parts(labels: TrainingPairs, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The damping and the regression, (D + 1, D) each, from the chosen queries."""
    directions = labels.directions[chosen]
    used, moments, counts = np.unique(labels.moments[chosen], return_inverse=True, return_counts=True)
    width = directions.shape[1]
    meanings = np.zeros((len(used), width), np.float32)
    np.add.at(meanings, moments, directions)
    meanings /= counts[:, None]

    paraphrases = directions - meanings[moments]
    variances, axes = np.linalg.eigh(paraphrases.T @ paraphrases)
    relative = np.maximum(variances, 0) * width / (variances.sum() + _SCATTER_FLOOR)
    damping = (axes / np.sqrt(1 + relative / _DAMPED_FROM)) @ axes.T

    meanings = meanings @ damping
    centre = meanings.mean(axis=0)
    pictures = labels.pictures[used] - labels.pictures[used].mean(axis=0)
    # Only what the encoder's own alignment of words and pictures leaves unexplained.
    slope = np.vdot(meanings - centre, pictures) / (np.vdot(pictures, pictures) + 1e-6)
    unexplained = meanings - centre - slope * pictures
    ridge = pictures.T @ pictures + _RIDGE * np.eye(width, dtype=np.float32)
    regression = np.linalg.solve(ridge, pictures.T @ unexplained).T
    return np.vstack([damping, np.zeros_like(centre)]), np.vstack([damping @ regression, -centre @ regression])


def _curves(similarity: Similarity, probes: np.ndarray, *directions: np.ndarray) -> list[np.ndarray]:
    """For each (p, D) array of directions, the similarity of each to its own probe's rows."""
    rows = probes.reshape(-1, probes.shape[-1])
    offsets, spreads = (values.reshape(probes.shape[:2]) for values in similarity.offsets_and_spreads(rows))
    return [(np.einsum("prd,pd->pr", probes, each) - offsets) / spreads for each in directions]


def _ranking_loss(curves: np.ndarray) -> float:
    logits = _SHARPNESS * curves
    return float((np.logaddexp.reduce(logits, axis=1) - np.logaddexp.reduce(logits[:, :_ROWS_INSIDE], axis=1)).sum())


def _presence(curves: np.ndarray, quantile: float, constants: Constants) -> float:
    return float(np.quantile(levels(curves, context(curves, 1.0), 0, constants.relevance).max(axis=1), quantile))


def _evenly(values: np.ndarray, count: int) -> np.ndarray:
    return values[((np.arange(count) + 0.5) * len(values) / count).astype(int)]
