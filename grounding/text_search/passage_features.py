"""What the passage model knows of each sentence, and of each run of sentences."""

from dataclasses import dataclass

import numpy as np

from grounding.text_search.answer import CLOSE_COSINE
from grounding.text_search.document import Document
from grounding.text_search.phrases import credits
from grounding.text_search.query import TextQuery
from grounding.text_search.terms import hashes

MOST_SENTENCES = 16
# A sentence is compared with this many on either side, so that a long talk is read like several short ones.
_NEIGHBOURS = 25
_USUAL_SENTENCE_BYTES, _USUAL_PASSAGE_BYTES = 90, 500

# Words with which speakers move on to a new topic, or stay on one.
_FIRST_WORDS = {
    "opens": "now next another finally first let",
    "continues": "and then but or that this it they as because just",
}
_ANY_WORDS = {"closes": "ok okay done finished now there"}


@dataclass(frozen=True)
class PassageFeatures:
    """Each is scaled so that a weight near 1 is a strong one."""

    # (sentences,) each.
    sentence: dict[str, np.ndarray]
    # (sentences, MOST_SENTENCES) each, by the first sentence and the number of further ones.
    passage: dict[str, np.ndarray]
    # The same shape. These say whether the query is there at all, so they compare between videos.
    evidence: dict[str, np.ndarray]
    # How well each sentence fits, from about 0 to 1.
    fit: np.ndarray
    # (sentences,): each one's cosine with the query or with the sentence that fits best, whichever is larger.
    relatedness: np.ndarray
    # For each passage, whether it has all the query's long numbers.
    has_numbers: np.ndarray
    # For each passage, whether it has one of the query's content words, or a sentence that is close in meaning.
    has_evidence: np.ndarray


class Passages:
    """Every run of up to `MOST_SENTENCES` sentences. `vectors` may have no columns, which leaves only the words."""

    def __init__(self, document: Document, vectors: np.ndarray) -> None:
        self.document, self._vectors = document, vectors
        count = len(vectors)
        self._firsts = np.arange(count)[:, None]
        stops = self._firsts + np.arange(1, MOST_SENTENCES + 1)
        self.exists, self.stops = stops <= count, np.minimum(stops, count)
        times = document.sentence_spans
        ends = np.maximum.accumulate(times[self.stops - 1, 1], axis=1)
        self.spans = np.stack(np.broadcast_arrays(times[:, :1], ends), axis=-1)
        self._term_sentences = document.term_sentences

        # What all sentences nearby share says nothing about where a topic ends.
        places = np.arange(count)
        shared = _window_sums(_totals(vectors), places, -_NEIGHBOURS, _NEIGHBOURS + 1)
        nearby = np.minimum(places + _NEIGHBOURS + 1, count) - np.maximum(places - _NEIGHBOURS, 0)
        self._own = _unit(vectors - shared / (nearby[:, None] + 1).astype(np.float32))
        totals = _totals(self._own)
        norms = [_norms(totals[stop] - totals[:-1]) for stop in self.stops.T]
        self._norms = np.maximum(np.stack(norms, axis=1), 0.5)

        sizes = np.diff(document.word_ends[document.sentence_words[:, 1] - 1], prepend=0)
        self.structure = {"length": np.log(sizes / _USUAL_SENTENCE_BYTES), **self._marker_words()}
        for width in (1, 4):
            before, after = (_unit(_window_sums(totals, places, *sides)) for sides in ((-width, 0), (0, width)))
            self.structure[f"like_last_{width}"] = 3 * np.einsum("ij,ij->i", before, after)
        lengths = self.stops - self._firsts
        # The usual length of a passage says nothing against a sentence that happens to be short.
        length = np.log(np.maximum(self.sums(sizes), 1.5 * _USUAL_SENTENCE_BYTES) / _USUAL_PASSAGE_BYTES)
        self._shape = {"length": length, "length_squared": length**2, "one_sentence": 1.0 * (lengths == 1)}
        self._cohesion = (self._norms**2 / lengths - 1) * bool(vectors.size)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each passage's sum of its sentences' values."""
        totals = _totals(values)
        return totals[self.stops] - totals[self._firsts]

    def features(self, query: TextQuery) -> PassageFeatures:
        count, phrase = len(self._vectors), query.subject
        matches = credits(self.document, phrase) > 0
        words, pairs = self._by_sentence(matches), self._by_sentence(matches[:-1, :-1] & matches[1:, 1:])
        # Inverse document frequency, over this video's sentences.
        seen = words.sum(axis=0)
        rarity = np.log((count + 2) / (seen + 0.5)) * np.where(phrase.is_content, 1, 0.1)
        weights = rarity * np.where(seen > 0, 1, 0.3)
        weights /= weights.sum()
        pair_weights = (weights[:-1] + weights[1:]) / 2
        has_words, has_pairs = self.sums(words) > 0, self.sums(pairs) > 0

        cosines, own_cosines, shares = self._vectors @ query.vector, self._own @ query.vector, words @ weights
        fit = cosines + 0.3 * shares if query.vector.size else 0.5 * shares
        peaks = np.exp(12 * (fit - fit.max()))
        peaks /= peaks.sum()
        best_cosine, best_share = (
            np.maximum.accumulate(values[self.stops - 1], axis=1) for values in (cosines, words @ rarity / rarity.sum())
        )
        sentence = {"cosine": 5 * (cosines - cosines.max()), "words": 3 * shares}
        passage = {
            "own_cosine": 5 * self.sums(own_cosines) / self._norms,
            "words": 3 * has_words @ weights,
            "pairs": 3 * has_pairs @ pair_weights,
            "log_peak": np.log(self.sums(peaks) + 1e-4),
            "cohesion": self._cohesion,
        }
        # How long a passage is likely to be. A question wants an explanation, and so do a few words that name a topic.
        # A long statement wants only the sentence that says it.
        is_statement = float(not query.is_question)
        kinds = {"": 1.0, "statement_": is_statement, "long_": is_statement * np.log(len(phrase.terms) / 6)}
        for kind, factor in kinds.items():
            passage |= {f"{kind}{name}": factor * values for name, values in self._shape.items()}
        everywhere = np.ones(self.stops.shape)
        evidence = {
            "bias": everywhere,
            "cosine": 10 * best_cosine,
            "own_cosine": passage["own_cosine"],
            "words": 3 * has_words @ rarity / rarity.sum(),
            "sentence_words": 3 * best_share,
            "pairs": passage["pairs"],
            "query_length": np.log1p(phrase.is_content.sum()) * everywhere,
        }
        has_numbers = np.asarray(has_words[..., phrase.is_long_number].all(axis=-1))
        like_best = self._vectors @ self._vectors[fit.argmax()] if query.vector.size else np.ones(count)
        has_evidence = has_words[..., phrase.is_content].any(axis=-1) | (best_cosine >= CLOSE_COSINE)
        relatedness = np.maximum(cosines, like_best)
        return PassageFeatures(
            sentence | self.structure, passage, evidence, fit, relatedness, has_numbers, has_evidence
        )

    def _by_sentence(self, matches: np.ndarray) -> np.ndarray:
        present = np.zeros((len(self._vectors), len(matches)), np.float32)
        terms, places = np.nonzero(matches)
        present[self._term_sentences[places], terms] = 1
        return present

    def _marker_words(self) -> dict[str, np.ndarray]:
        terms, is_first = self.document.terms[:, 0], np.diff(self._term_sentences, prepend=-1) > 0
        markers = _FIRST_WORDS | _ANY_WORDS
        matches = [
            (hashes(words.split())[:, :1] == terms).any(axis=0) & (is_first | (name in _ANY_WORDS))
            for name, words in markers.items()
        ]
        return dict(zip(markers, self._by_sentence(np.array(matches)).T, strict=True))


def _totals(values: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros((1, *values.shape[1:]), values.dtype), np.cumsum(values, axis=0)])


def _window_sums(totals: np.ndarray, places: np.ndarray, first: int, stop: int) -> np.ndarray:
    return totals.take(places + stop, axis=0, mode="clip") - totals.take(places + first, axis=0, mode="clip")


def _norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(_norms(vectors), 1e-6)[:, None]
