"""A query as text search reads it."""

from dataclasses import dataclass

import numpy as np

from grounding.text_search.terms import STOP_WORDS, hashes, terms_of


@dataclass(frozen=True, eq=False)
class TextQuery:
    terms: np.ndarray
    weights: np.ndarray
    vector: np.ndarray | None

    @classmethod
    def of(cls, text: str, vector: np.ndarray | None) -> "TextQuery":
        terms = [term for term, _, _ in terms_of(text.split())]
        return cls(hashes(terms), np.array([0.2 if term in STOP_WORDS else 1.0 for term in terms]), vector)
