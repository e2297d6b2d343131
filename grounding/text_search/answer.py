"""An answer from timed text, with what it takes to weigh it against the picture's."""

from dataclasses import dataclass, field

import numpy as np

from grounding.moments import Answer
from grounding.text_search.query import TextQuery

# From this score on, a moment fits if it has the query's words, or if little text was searched.
FITTING_SCORE = 0.4
# Below this cosine, a sentence that has none of the query's content words is no evidence for it.
CLOSE_COSINE = 0.3
# The number of sentences in a few minutes of speech, and the power of that number by which chance matches grow.
_FEW_SENTENCES, _CHANCE_GROWTH = 50, 0.25


def fitting_score(sentences: int) -> float:
    """The score that a match by meaning needs, to be better than the chance matches among so many sentences."""
    odds = FITTING_SCORE / (1 - FITTING_SCORE) * max(sentences / _FEW_SENTENCES, 1) ** _CHANCE_GROWTH
    return odds / (1 + odds)


@dataclass(frozen=True, kw_only=True)
class TextAnswer(Answer):
    query: TextQuery = field(compare=False, repr=False)
    # The chance that the text has the query at all, which is its best moment's score.
    presence: float = 0.0
    # (n, 2): when each line is on screen. Speech has none.
    lines_on_screen: np.ndarray = field(default_factory=lambda: np.empty((0, 2)), compare=False, repr=False)
