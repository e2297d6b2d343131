"""From text to terms, so that case, accents, punctuation and the way a number is written don't matter."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache

import numpy as np

# Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, which joins particles to its words. Each letter is a term.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
# `\w` leaves out the vowel signs of Indic scripts.
_TERM = re.compile(rf"\d+(?:[.,]\d+)*|[{UNSPACED}]|(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+")
# Accents, the optional vowel marks of Hebrew and Arabic, soft hyphens, zero-width marks and apostrophes.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0655\u0640\xad\u200b-\u200f]|(?<=n)['’](?=t)")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "%": " percent "})

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_NUMBERS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 100, "thousand": 1000}

_STOP_WORDS = """a about all also am an and any are as at be been being but by can could d did do does doing dont for
from get had has have he her here him his how i if in into is it its just ll m may me might my no not of on or our out
re s shall she should so some than that the their them then there these they this those to up us ve very was way we were
what when where which while who whom why will with would you your"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def terms_of(words: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each term, with the first and the last of the words that it comes from."""
    return list(_with_digits([(term, place) for place, word in enumerate(words) for term in _split(word)]))


def hashes(terms: Iterable[str]) -> np.ndarray:
    """(n, 2): a number for each term, and one for its stem."""
    return np.array([*map(_hashes, terms)], np.uint32).reshape(-1, 2)


@lru_cache(2**16)
def _hashes(term: str) -> tuple[int, int]:
    return zlib.crc32(term.encode()), zlib.crc32(_stemmer()(term).encode())


@cache
def _stemmer() -> Callable[[str], str]:
    # Imported late, so that a search of pictures alone doesn't wait for nltk.
    from nltk.stem.snowball import EnglishStemmer

    return EnglishStemmer().stem


@lru_cache(2**16)
def _split(word: str) -> tuple[str, ...]:
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", word).casefold()).translate(_PLAIN_LETTERS)
    return tuple(map(_plain_number, _TERM.findall(unicodedata.normalize("NFC", bare))))


def _plain_number(term: str) -> str:
    if not term[0].isdecimal():
        return term
    digits = "".join(str(unicodedata.decimal(letter, letter)) for letter in term)
    return re.sub(r",(?=\d{3}(?!\d))", "", digits).replace(",", ".")


def _with_digits(terms: list[tuple[str, int]]) -> Iterator[tuple[str, int, int]]:
    """English numbers below a million become digits: "two hundred and five" is 205."""
    first = 0
    while first < len(terms):
        total, room, stop = 0, 100, first
        for place in range(first, min(first + 10, len(terms))) if terms[first][0] in _NUMBERS else ():
            word = terms[place][0]
            if word in _NUMBERS and _NUMBERS[word] < room:
                total, room = total + _NUMBERS[word], 10 if _NUMBERS[word] >= 20 else 0
            elif word in _SCALES and 0 < total % 1000 < _SCALES[word]:
                total, room = total + total % 1000 * (_SCALES[word] - 1), 100
            elif word == "and" and room == 100:
                continue
            else:
                break
            stop = place + 1
        yield str(total) if stop > first else terms[first][0], terms[first][1], terms[max(first, stop - 1)][1]
        first = max(stop, first + 1)
