"""QVHighlights: JSON Lines, with several windows for a query."""

from collections.abc import Iterator

from grounding.annotations.annotation import Annotation, Problems, as_positive, as_span, as_text
from grounding.annotations.document import Document, with_plain_keys
from grounding.errors import GroundingError
from grounding.queries import clean_query


def recognises(document: Document) -> bool:
    return any(
        isinstance(value, dict) and {"relevant_windows", "qid"} & with_plain_keys(value).keys()
        for _, value in document.values[:1]
    )


def read(document: Document, problems: Problems) -> Iterator[Annotation]:
    for place, value in document.values:
        with problems.at(place):
            fields = with_plain_keys(value)
            windows = fields.get("relevant_windows")
            if not isinstance(windows, list) or not windows:
                raise GroundingError("it has no `relevant_windows` (the test split is published without them)")
            yield Annotation(
                as_text(fields.get("vid"), "vid"),
                clean_query(as_text(fields.get("query"), "query")),
                tuple(map(as_span, windows)),
                place,
                None if fields.get("duration") is None else as_positive(fields["duration"], "duration"),
            )
