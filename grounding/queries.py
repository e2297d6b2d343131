"""What counts as a query, whether it is typed or stands in a file."""

import re
import unicodedata

from grounding.errors import GroundingError

MOST_CHARACTERS = 2000


def clean_query(text: str) -> str:
    """The query on one line, in one Unicode form. Raises GroundingError if it can't be one."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)  # Colours, from text copied out of a terminal.
    visible = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in text)
    query = " ".join(unicodedata.normalize("NFC", visible).split())
    if not query:
        raise GroundingError("the query is empty")
    if len(query) > MOST_CHARACTERS:
        raise GroundingError(f"the query has {len(query):,} characters, and the limit is {MOST_CHARACTERS:,}")
    if not any(map(str.isalnum, query)):
        raise GroundingError(f"the query {query!r} has no words")
    return query
