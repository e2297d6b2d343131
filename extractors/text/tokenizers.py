"""The named rules that split a query into lower-case words. Each paper has its own."""

import re
import string
import unicodedata
from collections.abc import Callable

MOST_WORDS = 256

_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_MSAT_SEPARATORS = str.maketrans(dict.fromkeys(',/"-;.&?!()', " "))
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _nltk(text: str) -> list[str]:
    from nltk.tokenize import NLTKWordTokenizer

    # Without NLTK's downloadable sentence splitter, only the last full stop would come off its word.
    text = re.sub(r"\.(\s|$)", " . ", unicodedata.normalize("NFKC", text).translate(_PLAIN_QUOTES))
    return [token for token in NLTKWordTokenizer().tokenize(text) if any(map(str.isalnum, token))]


TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "nltk": _nltk,
    "msat": lambda text: text.translate(_MSAT_SEPARATORS).split(),
    "ablr": lambda text: text.translate(_NO_PUNCTUATION).split(),
}


def tokenize(text: str, tokenizer: str) -> list[str]:
    return TOKENIZERS[tokenizer](text.lower())[:MOST_WORDS]
