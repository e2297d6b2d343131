"""An answer from timed text, with what it takes to weigh it against the picture's."""

from dataclasses import dataclass, field

import numpy as np

from grounding.moments import Answer
from grounding.text_search.query import TextQuery

FOUND_PRESENCE = 0.4


@dataclass(frozen=True, kw_only=True)
class TextAnswer(Answer):
    query: TextQuery = field(compare=False, repr=False)
    # The chance that the text has the query at all.
    presence: float = 0.0
    # (n, 2): when each line is on screen. Speech has none.
    lines_on_screen: np.ndarray = field(default_factory=lambda: np.empty((0, 2)), compare=False, repr=False)
