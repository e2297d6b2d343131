"""Finding a query in what is said or written, by its exact words and by its meaning."""

from grounding.text_search.collection import Collection, arrays_of
from grounding.text_search.document import DOCUMENT_VERSION, Document
from grounding.text_search.fusion import fuse
from grounding.text_search.matching import match, no_match
from grounding.text_search.query import TextQuery, may_be_english, subject_of

__all__ = [
    "DOCUMENT_VERSION",
    "Collection",
    "Document",
    "TextQuery",
    "arrays_of",
    "fuse",
    "match",
    "may_be_english",
    "no_match",
    "subject_of",
]
