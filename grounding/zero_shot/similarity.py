"""How much better a row fits a query than it fits background sentences."""

from importlib.resources import files

import numpy as np

from grounding.arrays import unit
from grounding.zero_shot.constants import DEFAULT, Constants

_TINY = 1e-6


def background_sentences() -> list[str]:
    """Generic sentences. A frame that fits one of them far better than the query is unlikely to show the query."""
    return files(__package__).joinpath("background.txt").read_text(encoding="utf-8").splitlines()


class Similarity:
    """A row's similarity to a query is `(unit_row @ direction - offset) / spread`.

    Sentences differ most in style and broad topic, which would hide the details. So a share of the background's mean is
    subtracted from each one, and the directions in which the background varies most are damped.
    """

    def __init__(self, bank_vectors: np.ndarray, constants: Constants = DEFAULT) -> None:
        self.constants = constants
        background = unit(bank_vectors)
        self._mean = background.mean(axis=0)
        centred = background - self._mean
        variances, mixtures = np.linalg.eigh(centred @ centred.T)
        relative = np.maximum(variances, 0) / max(variances.mean(), _TINY)
        self._axes = unit(mixtures.T @ centred)
        self._damping = 1 - 1 / np.sqrt(1 + relative / constants.similarity["damped_from"])
        self.background = self.direction(background)
        nearest = (self.background @ self.background.T - 2 * np.eye(len(background))).max(axis=1)
        self._nearness = nearest.mean(), nearest.std() + _TINY

    def direction(self, query_vectors: np.ndarray) -> np.ndarray:
        """What unit rows are multiplied with, (..., D) for (..., D) vectors."""
        centred = unit(query_vectors) - self.constants.similarity["centring"] * self._mean
        return unit(centred - (centred @ self._axes.T * self._damping) @ self._axes)

    def background_similarity(self, direction: np.ndarray) -> float:
        """How near a query is to its nearest background sentence, as a z-score among the background's own; at most 0.

        Queries far from all of them, such as nonsense, match some frame by chance more often than they are there.
        """
        usual, deviation = self._nearness
        return float(np.clip(((self.background @ direction).max() - usual) / deviation, -4, 0))

    def offsets_and_spreads(self, unit_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's soft maximum and standard deviation over the background, (T,) each.

        Some frames are close to every sentence, and some tell sentences apart more sharply. This makes all frames, and
        all encoders, look alike.
        """
        products = unit_rows @ self.background.T
        mean, spread = products.mean(axis=1), products.std(axis=1) + _TINY
        return mean + spread * np.log(np.exp((products - mean[:, None]) / spread[:, None]).mean(axis=1)), spread
