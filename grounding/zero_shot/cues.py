"""What a query's English words say about its moment's place and length, which an embedding for pictures leaves out."""

import math
import re

_USUAL_WORDS = 12
_FEWEST_WORDS, _MOST_WORDS = 4, 48
_PATTERNS = {
    "opening": r"\b(at first|beginning|start of|opening|intro|introduction|initially|title)\b",
    "middle": r"\b(in the middle(?! of (?!the video))|halfway)\b",
    "closing": r"\b(the end|ends|ending|finally|lastly|closing|credits|eventually)\b",
    "sequel": r"\b(then|after|afterwards|next(?! to)|again|continues?|another|more)\b",
    # Something is called "a man" when it first appears, and "the man" from then on.
    "new_subject": r"^\W*an?\b",
    "known_subject": r"^\W*(the|he|she|they)\b",
    "many": r"\b(several|various|different|clips|shots|scenes|people|men|continues?)\b",
}


def read_cues(query: str) -> dict[str, float]:
    """Every cue's strength. All are 0 for a query without words."""
    query = query.lower()
    words = min(len(query.split()), _MOST_WORDS) or _USUAL_WORDS
    return {name: float(bool(re.search(pattern, query))) for name, pattern in _PATTERNS.items()} | {
        "clauses": math.log1p(min(len(re.findall(r"\b(and|then|while|before)\b", query)), 5)),
        "words": 2 * math.log(max(words, _FEWEST_WORDS) / _USUAL_WORDS),
        # Such as "a dog", which is true for as long as the dog is seen.
        "only_a_name": 2.0 * (words < _FEWEST_WORDS),
    }
