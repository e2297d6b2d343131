"""Small operations on numpy arrays that several models use."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Float32 vectors of length one along the last axis. Zero vectors stay zero."""
    vectors = np.asarray(vectors, dtype=np.float32)
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[..., None]


def sigmoid(logits: float | np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def runs(mask: np.ndarray) -> np.ndarray:
    """(n, 2): the first index of each run of true values, and the index after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
