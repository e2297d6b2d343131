"""A query as text search reads it: its terms, the phrases to look for, and what kind of query it is."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from grounding.text_search.terms import STOP_WORDS, UNSPACED, hashes, terms_of

Encode = Callable[[Sequence[str]], np.ndarray]

_QUOTED = re.compile(r"""["“„«「『](.+?)["”“»」』]|(?<!\w)['‘](\w.*?)['’](?!\w)""")
_LIST_MARKER = re.compile(r"^\w[.)] (?=\w+ \w+ \w)")
_QUESTION = re.compile(
    r"^(how|what|why|which|(who|when|where) (is|are|was|do|does|did|can|should|to)|can|is|are|does|do)\b|[?？]$"
)
_HOW_TO = re.compile(r"\bhow\b(?! (long|much|many|often|old|far|\w+ (is|are))\b)|\b(explain|i|my|you)\b")
# What people put before the words that they want ("where she says", "the slide with") or before a topic.
_FEW_WORDS = r"(?!(?:how|what|why|an?) )(?:\w+ ){0,5}?"
_LEAD_IN = re.compile(
    rf"^(?:{_FEW_WORDS}(?:says?|said|saying|mentions?|reads|(?:slide|screen|page) (?:with|about|showing|that shows))"
    r"(?: that)?[:,]? )?(?:the (?:words? |phrase |(?:number|text|name|title) (?=[\W\d])))?"
)
_TOPIC_LEAD_IN = re.compile(rf"^{_FEW_WORDS}(?:(?:talks?|part|section) about|explains?|discuss(?:es)?) (?=.*\w)")
# A description of something to see begins like a caption, or names a person or a kind of image.
_SCENE = re.compile(
    r"^(an?|two|three|some\w*|several)\b|\b(wom[ae]n|m[ae]n|person|people|boy|girl|child|photo\w*|picture|drawing"
    r"|diagram|chart|graph|plot|map|logo|red|green|blue|yellow|orange|purple|black|white)s?\b"
)
_STOP_WEIGHT = 0.35
# In nats. No English query of the benchmarks was this much likelier in another language.
_ENGLISH_MARGIN = 18


@dataclass(frozen=True, eq=False)
class Phrase:
    terms: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "Phrase":
        return cls(tuple(term for term, _, _ in terms_of(text.split())))

    @cached_property
    def hashes(self) -> np.ndarray:
        return hashes(self.terms)

    @cached_property
    def is_content(self) -> np.ndarray:
        return np.array([term not in STOP_WORDS for term in self.terms], bool)

    @cached_property
    def is_number(self) -> np.ndarray:
        return np.array([term[0].isdecimal() for term in self.terms], bool)

    @cached_property
    def is_long_number(self) -> np.ndarray:
        """Small numbers are often only counts, which a speaker may put in other words."""
        return self.is_number & np.array([len(term) > 1 for term in self.terms], bool)

    @cached_property
    def weights(self) -> np.ndarray:
        """How much each term says, where an ordinary word is 1."""
        is_letter = [bool(re.match(f"[{UNSPACED}]", term)) for term in self.terms]
        return np.select([self.is_long_number, is_letter, self.is_content], [2.0, 0.6, 1.0], _STOP_WEIGHT)


@dataclass(frozen=True, eq=False)
class TextQuery:
    # What it is about, without a lead-in such as "where she explains".
    subject: Phrase
    # What may stand in the text word for word.
    phrases: tuple[Phrase, ...]
    # The embedding of `subject_of` its text. It is empty where only words can be matched.
    vector: np.ndarray
    # It asks for a phrase in quotation marks, and for nothing else.
    is_quoted: bool
    # It asks something or names a topic.
    is_question: bool
    # It names a topic or asks how or what to do, so one sentence is seldom the whole answer.
    wants_explanation: bool
    describes_scene: bool
    # The subject, with its capitals.
    as_typed: str
    # The multilingual encoder, if the vector is its own.
    encode_words: Encode | None

    @classmethod
    def of(cls, text: str, vector: np.ndarray | None, encode_words: Encode | None = None) -> "TextQuery":
        text, subject, as_typed = _lowered(text), subject_of(text), subject_of(text, as_typed=True)
        is_quoted, is_topic = _quotation(text) is not None, bool(_TOPIC_LEAD_IN.match(text))
        texts = [subject] if is_quoted else [text] if is_topic else dict.fromkeys([text, subject])
        return cls(
            subject=Phrase.of(subject),
            phrases=tuple(phrase for phrase in map(Phrase.of, texts) if phrase.terms),
            vector=np.empty(0, np.float32) if vector is None else vector,
            is_quoted=is_quoted,
            is_question=not is_quoted and (is_topic or (subject == text and bool(_QUESTION.search(text)))),
            wants_explanation=is_topic or bool(_HOW_TO.search(text)),
            describes_scene=subject == text and bool(_SCENE.search(text)),
            as_typed=as_typed,
            encode_words=encode_words,
        )


@lru_cache(4096)
def may_be_english(query: str) -> bool:
    """A word or two in Latin letters can seldom be told from English, and count as that."""
    subject = subject_of(query)
    is_latin = [unicodedata.name(letter, "").startswith("LATIN") for letter in subject if letter.isalpha()]
    if 2 * sum(is_latin) < len(is_latin):
        return False
    # Most English queries are told without loading the classifier.
    if subject.isascii() and (
        len(terms := Phrase.of(subject).terms) < 2 or len(STOP_WORDS & {*terms}) > len(terms) / 3 + 0.5
    ):
        return True
    import py3langid

    scores = dict(py3langid.rank(subject))
    return max(scores.values()) - scores["en"] <= _ENGLISH_MARGIN


def subject_of(query: str, as_typed: bool = False) -> str:
    """The part of a query that is to be found, in lower case unless it is wanted `as_typed`."""
    text = _lowered(query)
    rest = _quotation(text) or (_TOPIC_LEAD_IN if _TOPIC_LEAD_IN.match(text) else _LEAD_IN).sub("", text)
    subject = rest if Phrase.of(rest).terms else text
    return typed[0] if as_typed and (typed := re.search(re.escape(subject), query, re.IGNORECASE)) else subject


def _quotation(text: str) -> str | None:
    """The words in quotation marks, unless the query asks for more than them."""
    quoted = _QUOTED.search(text)
    if not quoted or Phrase.of(_QUOTED.sub(" ", _LEAD_IN.sub("", text))).is_content.any():
        return None
    return quoted[1] or quoted[2]


def _lowered(query: str) -> str:
    return _LIST_MARKER.sub("", query.lower())
