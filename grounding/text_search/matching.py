"""Queries' answers from one track's text."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from grounding.moments import Answer
from grounding.text_search.answer import TextAnswer, fitting_score
from grounding.text_search.document import Document
from grounding.text_search.passage_features import Passages
from grounding.text_search.passage_model import fitted_model
from grounding.text_search.query import TextQuery
from grounding.text_search.screen import match_screen
from grounding.text_search.speech import match_speech
from grounding.text_search.translation import in_english_of


def match(document: Document, queries: Sequence[TextQuery], top: int, searched: int = 0) -> list[Answer]:
    """Up to `top` moments for each query. `searched` counts the sentences of the library, if the text is part of one.

    A query without an embedding is matched by its words alone, and so is speech that has none.
    """
    least_fitting = fitting_score(max(searched, len(document.vectors)))
    has_meaning = document.has_meaning

    def vectors(dimension: int) -> np.ndarray:
        return document.vectors[:, :dimension].astype(np.float32, copy=False)

    passages = cache(lambda dimension: Passages(document, vectors(dimension)))

    def answer(query: TextQuery) -> Answer:
        if not len(document.terms) or not query.subject.terms:
            return no_match(document, query)
        if document.track == "text":
            return match_screen(document, vectors(len(query.vector)), query, top)
        dimension = len(query.vector) if has_meaning else 0
        query = in_english_of(document, query) if dimension else replace(query, vector=query.vector[:0])
        model = fitted_model("words" if not dimension else "multilingual" if query.encode_words else "meaning")
        return match_speech(passages(dimension), model, query, top, least_fitting)

    return [*map(answer, queries)]


def no_match(document: Document, query: TextQuery) -> Answer:
    """It has no moments, but still tells `fuse` when there is writing on screen."""
    lines = document.sentence_spans if document.track == "text" else np.empty((0, 2))
    return TextAnswer((), False, query=query, lines_on_screen=lines)
