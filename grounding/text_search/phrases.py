"""Where a phrase stands word for word, or nearly so."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grounding.text_search.document import Document
from grounding.text_search.query import Phrase
from grounding.text_search.terms import hashes

_STEM_CREDIT = 0.85
# For each word in between that the phrase lacks, and for each second of a long pause.
_GAP_COST = 0.15
_SHORT_PAUSE_SECONDS = 2.0
_MOST_JOINED = 6


@dataclass(frozen=True)
class Occurrence:
    first_word: int
    stop_word: int
    # 1 if it is the very phrase.
    quality: float


def credits(document: Document, phrase: Phrase) -> np.ndarray:
    """(the phrase's terms, the document's): 1 for the same term, a little less for the same stem, and else 0."""
    same, related = (phrase.hashes[:, column, None] == document.terms[:, column] for column in (0, 1))
    return np.maximum(same, related * np.float32(_STEM_CREDIT))


def certainty(phrase: Phrase) -> float:
    """The score of an exact match: 0.3 for a stop word, 0.96 for one ordinary word, and nearly 0.99 for more."""
    return 0.99 - 0.03 / float(phrase.weights.sum()) ** 3


def spaced_like(document: Document, phrase: Phrase) -> Phrase:
    """The phrase with "web site" for "website", or the reverse, if only that is in the document.

    People differ on such words, and recognisers of print drop spaces.
    """
    known, terms = document.terms[:, 0], phrase.terms
    spaced: list[str] = []
    while terms:
        term, options = terms[0], []
        for count in range(min(len(terms), _MOST_JOINED), 1, -1):
            options += [(count, ["".join(terms[:count])])] if "".join(terms[:count]).isalpha() else []
        options += [(1, [term])]
        options += [(1, [term[:cut], term[cut:]]) for cut in range(3, len(term) - 2) if term.isalpha()]
        count, chosen = next((option for option in options if _has_run(known, option[1])), (1, [term]))
        if count > 1 and _has_run(known, list(terms[:count])):
            count, chosen = 1, [term]
        spaced, terms = spaced + chosen, terms[count:]
    return phrase if tuple(spaced) == phrase.terms else Phrase(tuple(spaced))


def _has_run(known: np.ndarray, terms: list[str]) -> bool:
    first, *others = hashes(terms)[:, 0]
    places = np.flatnonzero(known[: max(0, len(known) - len(others))] == first)
    for offset, term in enumerate(others, 1):
        places = places[known[places + offset] == term]
    return bool(len(places))


def occurrences(document: Document, phrase: Phrase, least_quality: float) -> Iterator[Occurrence]:
    """Those that don't overlap, best first, by local alignment (Smith and Waterman) of the terms."""
    gains = credits(document, phrase) * phrase.weights[:, None]
    total = phrase.weights.sum()
    if gains.max(axis=1, initial=0).sum() < least_quality * total:
        return
    places = np.arange(gains.shape[1])
    starts, ends = (document.word_spans[document.term_words[:, side], side] for side in (0, 1))
    pauses = np.maximum(starts - np.roll(ends, 1) - _SHORT_PAUSE_SECONDS, 0)
    costs = _GAP_COST * (places + np.cumsum(pauses))
    # The best alignment of the terms so far that ends on each of the document's, and where it begins.
    best, origins = np.zeros(len(places)), places
    for gain in gains:
        reach = np.maximum.accumulate(best + costs)
        sources = np.roll(np.maximum.accumulate(np.where(best + costs >= reach, places, 0)), 1)
        carried = np.where((places > 0) & (best[sources] > 0), np.roll(reach, 1) - costs + _GAP_COST, 0)
        extended = np.where(gain > 0, np.maximum(carried, 0) + gain, 0)
        origins = np.where(extended > best, np.where(carried > 0, origins[sources], places), origins)
        best = np.maximum(best, extended)
    qualities, taken = np.round(best / total, 6), np.zeros(len(places), bool)
    for last in np.argsort(-qualities, kind="stable")[: np.count_nonzero(qualities >= least_quality)]:
        inside = slice(origins[last], last + 1)
        # With another number it is another statement, however many words agree.
        if not taken[inside].any() and gains[phrase.is_number, inside].any(axis=1).all():
            taken[inside] = True
            words = document.term_words[inside]
            yield Occurrence(int(words[0, 0]), int(words[-1, 1]) + 1, float(qualities[last]))
