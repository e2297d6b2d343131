"""Many documents in one set of arrays, so that a few products tell which of them are worth reading."""

from collections.abc import Callable
from dataclasses import fields

import numpy as np

from grounding.text_search.document import Document
from grounding.text_search.query import TextQuery
from grounding.timed_text import TextTrack

_ARRAYS = [field.name for field in fields(Document) if field.name != "track"]
_MOST_TERMS = 32


def arrays_of(document: Document) -> dict[str, np.ndarray]:
    """What a collection keeps of a document."""
    return {name: getattr(document, name) for name in _ARRAYS} | {
        "term_sentences": document.term_sentences.astype(np.int32)
    }


class Collection:
    def __init__(self, read: Callable[[str], np.ndarray]) -> None:
        """`read` gives all documents' `arrays_of` end to end, and as "NAME_edges" where each one's part begins."""
        arrays = self._arrays = {
            name + suffix: np.array(read(name + suffix)) for name in _ARRAYS for suffix in ("", "_edges")
        }
        arrays["vectors"] = arrays["vectors"].astype(np.float32)
        arrays["term_sentences"] = read("term_sentences") + arrays["vectors_edges"][:-1].repeat(
            np.diff(arrays["terms_edges"])
        )
        self._stems = np.ascontiguousarray(arrays["terms"][:, 1])
        self.sentence_counts = np.diff(arrays["vectors_edges"])

    def document(self, number: int, track: TextTrack) -> Document:
        parts = {name: slice(*self._arrays[f"{name}_edges"][number : number + 2]) for name in _ARRAYS}
        return Document(track, **{name: self._arrays[name][part] for name, part in parts.items()})

    def promise(self, query: TextQuery) -> np.ndarray:
        """For each document, its best sentence's fit in meaning, in words and in their order."""
        vectors, sentences, phrase = self._arrays["vectors"], self._arrays["term_sentences"], query.subject
        fit = vectors[:, : len(query.vector)] @ query.vector
        weights, before = (phrase.weights**2)[:_MOST_TERMS], np.empty(0, int)
        for stem, weight in zip(phrase.hashes[:, 1], weights / max(weights.sum(), 1e-6), strict=False):
            places = np.flatnonzero(self._stems == stem)
            own = sentences[places]
            fit[own] += 0.3 * weight
            # The words may be spread over neighbouring sentences, or over the lines of a slide.
            fit[np.clip(own[:, None] + np.arange(-2, 3), 0, len(fit) - 1)] += 0.3 * weight
            fit[own[np.isin(places - 1, before, assume_unique=True)]] += 0.4 / len(weights)
            before = places
        best = np.maximum.reduceat(np.append(fit, -1), self._arrays["vectors_edges"][:-1])
        return np.where(self.sentence_counts > 0, best, -1)
