"""A query in another language, put word by word into the English of one text, so that words can match as well."""

import re
from dataclasses import replace

import numpy as np

from grounding.text_search.answer import CLOSE_COSINE
from grounding.text_search.document import Document
from grounding.text_search.query import Phrase, TextQuery
from grounding.text_search.terms import STOP_WORDS

# `\w` leaves out the vowel signs of Indic scripts.
_WORD = re.compile(r"(?:[^\W\d_]|[\u0900-\u0963\u0970-\u0dff])+")
_SENTENCES_READ = 5
_SAME_WORD_COSINE = 0.6
_HOW_TO = ("How do I do that?", "How can I change it?", "How do you use it?")
_FACTS = ("When is it?", "Where is it?", "How much is it?", "Who is it?", "What is it?")


def in_english_of(document: Document, query: TextQuery) -> TextQuery:
    """Each word becomes the nearest one in the sentences that are closest in meaning, or stays if none is near."""
    if not (encode := query.encode_words) or query.is_quoted or document.is_english.mean() < 0.5:
        return query
    wants_explanation = (encode([*_HOW_TO, *_FACTS]) @ query.vector).argmax() < len(_HOW_TO)
    query = replace(query, wants_explanation=bool(wants_explanation))
    cosines = document.vectors @ query.vector
    closest = [place for place in np.argsort(-cosines)[:_SENTENCES_READ] if cosines[place] >= CLOSE_COSINE]
    said = {
        word for place in closest for word in _WORD.findall(document.words(*document.sentence_words[place]).lower())
    }
    if not (said and (own := _WORD.findall(query.as_typed))):
        return query
    # Without English stop words to go to, the query's own would be taken for words that matter.
    english = sorted(said | STOP_WORDS)
    nearest = {
        word: english[row.argmax()] if row.max() >= _SAME_WORD_COSINE else word
        for word, row in zip(own, encode(own) @ encode(english).T, strict=True)
    }
    return replace(query, subject=Phrase.of(_WORD.sub(lambda word: f" {nearest[word[0]]} ", query.as_typed)))
