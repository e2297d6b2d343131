"""Timed text as arrays: its words with their times, their terms, and its sentences with their embeddings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from grounding.moments import Span
from grounding.text_search.terms import STOP_WORDS, UNSPACED, hashes, terms_of
from grounding.timed_text import Cue, TextTrack, TimedText

# Indexes store documents. Raise this when the same text would give other words, terms, sentences or vectors.
DOCUMENT_VERSION = 2

# A word keeps the space after it. In a script without spaces, each letter counts as a word.
_WORD = re.compile(rf"(?:[{UNSPACED}][^\w\s]*|[^\s{UNSPACED}]+) ?")
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[DM]r)(?<!\bMs)(?<!\bMrs)(?<!\be\.g)(?<!\bi\.e)[.?!。？！؟।]\W*$")
_LONG_PAUSE_SECONDS = 2.0
# Captions without punctuation are cut at their pauses into pieces of a sentence's length.
_MOST_WORDS, _WORDS_PER_PIECE = 50, 24
_MOST_CHARACTERS_SHOWN = 240
# About half of spoken English is its stop words. It takes some twenty words to tell that they are missing.
_LEAST_STOP_SHARE, _FEWEST_TERMS_JUDGED = 0.2, 20


@dataclass(frozen=True, eq=False)
class Document:
    """A sentence of on-screen text is one cue."""

    track: TextTrack
    # UTF-8, and where each word ends in it.
    text: np.ndarray
    word_ends: np.ndarray
    word_spans: np.ndarray
    # The span that each word is known to lie in: its own, or its cue's if its time is interpolated.
    word_limits: np.ndarray
    # (terms, 2) each: the hashes of a term and of its stem; its first and last word.
    terms: np.ndarray
    term_words: np.ndarray
    # (sentences, 2): the first word, and the one after the last.
    sentence_words: np.ndarray
    # (sentences, D). D is 0 without a sentence encoder, and a sentence that it can't read has zeros.
    vectors: np.ndarray

    @classmethod
    def of(cls, text: TimedText) -> "Document":
        """Without embeddings yet."""
        timed = [
            list(_timed_words(cue, whole=text.track == "text"))
            for cue in text.cues
            if cue.end_seconds > cue.start_seconds
        ]
        words = [word for cue in timed for word, _, _ in cue]
        spans = np.array([span for cue in timed for _, span, _ in cue], np.float64).reshape(-1, 2)
        limits = np.array([limit for cue in timed for _, _, limit in cue], np.float64).reshape(-1, 2)
        cue_edges = np.unique(np.cumsum([0, *map(len, timed)]))
        edges = cue_edges.tolist() if text.track == "text" else _sentence_edges(words, spans, cue_edges)
        # A number must not run on into the next sentence.
        terms = [
            (term, first + start, last + start)
            for start, stop in pairwise(edges)
            for term, first, last in terms_of(words[start:stop])
        ]
        encoded = [word.encode(errors="replace") for word in words]
        return cls(
            text.track,
            np.frombuffer(b"".join(encoded), np.uint8),
            np.cumsum([*map(len, encoded)], dtype=np.int32),
            spans,
            limits,
            hashes(term for term, _, _ in terms),
            np.array([term[1:] for term in terms], np.int32).reshape(-1, 2),
            np.array([*pairwise(edges)], np.int32).reshape(-1, 2),
            np.empty((len(edges) - 1, 0), np.float32),
        )

    @property
    def is_english(self) -> np.ndarray:
        """For each sentence. The English encoder's vectors for the others would match queries by chance."""
        is_stop = np.isin(self.terms[:, 0], hashes(STOP_WORDS)[:, 0])
        # Slides leave out the small words in any language.
        if self.track == "speech" and len(is_stop) >= _FEWEST_TERMS_JUDGED and is_stop.mean() < _LEAST_STOP_SHARE:
            return np.zeros(len(self.sentence_words), bool)
        return np.array([*map(_has_english_letters, self.sentences)], bool)

    @property
    def has_meaning(self) -> bool:
        """Whether most of its sentences have a vector."""
        return bool(2 * np.count_nonzero(self.vectors.any(axis=1)) >= len(self.vectors))

    @property
    def sentences(self) -> list[str]:
        return [self.words(first, stop) for first, stop in self.sentence_words.tolist()]

    @property
    def sentence_spans(self) -> np.ndarray:
        firsts, stops = self.sentence_words.T
        return np.stack([self.word_spans[firsts, 0], self.word_spans[stops - 1, 1]], axis=1)

    @property
    def term_sentences(self) -> np.ndarray:
        return self.sentence_of(self.term_words[:, 0])

    def sentence_of(self, words: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.sentence_words[:, 1], words, side="right")

    def words(self, first: int, stop: int) -> str:
        return (
            self.text[self.word_ends[first - 1] if first else 0 : self.word_ends[stop - 1]].tobytes().decode().strip()
        )

    def excerpt(self, first: int, stop: int, match: int) -> str:
        """Some words. If they are many, only those from a little before the word `match`."""
        ends = self.word_ends
        earliest = min(ends[match] - _MOST_CHARACTERS_SHOWN // 6, ends[stop - 1] - _MOST_CHARACTERS_SHOWN)
        start = max(first, min(match, int(np.searchsorted(ends, earliest))))
        end = min(stop, int(np.searchsorted(ends, ends[start] + _MOST_CHARACTERS_SHOWN, side="right")))
        return f"{'… ' if start > first else ''}{self.words(start, end)}{' …' if end < stop else ''}"


def _has_english_letters(sentence: str) -> bool:
    """A few words may have others, as names do."""
    is_foreign = [not word.isascii() for word in re.findall(r"[^\W\d_]+", sentence)]
    return 2 * sum(is_foreign) < max(len(is_foreign), 1)


def _timed_words(cue: Cue, whole: bool) -> Iterator[tuple[str, Span, Span]]:
    """Each word with its span and its limits.

    Words without times of their own share their cue's by their lengths, unless each lasts the `whole` cue.
    """
    words, span = cue.text.split(), (cue.start_seconds, cue.end_seconds)
    is_timed = len(cue.word_spans) == len(words) and not whole
    for text, (start, end) in zip(words, cue.word_spans, strict=True) if is_timed else [(" ".join(words), span)]:
        pieces = _WORD.findall(f"{text} ")
        pace, passed = (end - start) / max(1, sum(map(len, pieces))), 0
        for piece in pieces:
            own = span if whole else (start + pace * passed, start + pace * (passed + len(piece)))
            yield piece, own, (start, end)
            passed += len(piece)


def _sentence_edges(words: list[str], spans: np.ndarray, cue_edges: np.ndarray) -> list[int]:
    pauses = spans[:, 0] - np.roll(spans[:, 1], 1)
    # Time goes back where two speakers' cues overlap.
    is_break = (pauses >= _LONG_PAUSE_SECONDS) | (np.diff(spans[:, 0], prepend=0) < 0)
    ends = {place for place, word in enumerate(words, 1) if _SENTENCE_END.search(word)}
    edges = sorted({0, len(words), *ends, *np.flatnonzero(is_break).tolist()})
    # Among equal pauses, the end of a cue is the better place.
    pauses[cue_edges[:-1]] += 0.1
    cuts = []
    for first, stop in pairwise(edges):
        while stop - first > _MOST_WORDS or (stop - first > _WORDS_PER_PIECE and not {first, stop} & ends):
            first += _WORDS_PER_PIECE // 3
            first += int(pauses[first : min(first + 2 * _WORDS_PER_PIECE // 3, stop - 4)].argmax())
            cuts.append(first)
    return sorted(edges + cuts)
