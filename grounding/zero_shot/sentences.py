"""The texts that go through a text tower: a query's, and the generic sentences that it is compared with."""

from importlib.resources import files

import numpy as np


def prompts(query: str) -> list[str]:
    """The texts to encode for a query."""
    return [query]


def combine(vectors: np.ndarray) -> np.ndarray:
    """One unit vector, (D,), from the (n_prompts, D) vectors of a query's prompts."""
    return unit(unit(vectors).mean(axis=0))


def bank_sentences() -> list[str]:
    """Generic sentences. A frame that fits one of them far better than the query is unlikely to show the query."""
    return files(__package__).joinpath("bank.txt").read_text(encoding="utf-8").splitlines()


def unit(vectors: np.ndarray) -> np.ndarray:
    """Float32 vectors of length one along the last axis. Zero vectors stay zero."""
    vectors = np.asarray(vectors, dtype=np.float32)
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-12)[..., None]
