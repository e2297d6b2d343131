"""Finding a query in what is said or written, by its exact words and by its meaning. It needs only numpy."""

from grounding.text_search.document import Document
from grounding.text_search.fusion import fuse
from grounding.text_search.matching import match
from grounding.text_search.query import TextQuery

__all__ = ["Document", "TextQuery", "fuse", "match"]
