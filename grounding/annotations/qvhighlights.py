"""QVHighlights: JSON Lines, with several windows for a query and a rating of each 2 s clip in them."""

from collections.abc import Iterator
from typing import Any

from grounding.annotations.annotation import (
    Annotation,
    AnnotationFile,
    Problems,
    as_number,
    as_positive,
    as_span,
    as_text,
)
from grounding.annotations.document import InputFile, with_plain_keys
from grounding.errors import GroundingError
from grounding.queries import clean_query


class UnlabelledError(GroundingError):
    """The file has queries and no answers. Whoever needs only the queries finds them in `file`."""

    file: AnnotationFile


def recognises(document: InputFile) -> bool:
    return "relevant_windows" in document.first_object or "qid" in document.first_object


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    objects = [with_plain_keys(value) for _, value in document.values if isinstance(value, dict)]
    is_labelled, rows = any(fields.get("relevant_windows") for fields in objects), []
    for place, value in document.values:
        with problems.at(place):
            fields = with_plain_keys(value)
            windows = fields.get("relevant_windows") if is_labelled else []
            if not isinstance(windows, list) or (is_labelled and not windows):
                raise GroundingError("it has no `relevant_windows`")
            rows.append(
                Annotation(
                    as_text(fields.get("vid"), "vid"),
                    clean_query(as_text(fields.get("query"), "query")),
                    tuple(map(as_span, windows)),
                    place,
                    None if fields.get("duration") is None else as_positive(fields["duration"], "duration"),
                    query_id=fields["qid"] if isinstance(fields.get("qid"), int | str) else None,
                    ratings=_ratings(fields, problems),
                )
            )
    if is_labelled:
        return iter(rows)
    problems.raise_any()
    error = UnlabelledError(f"{document.path} has no `relevant_windows` (the test split is published without them).")
    error.file = AnnotationFile(document.path, tuple(rows), document.notes)
    raise error


def _ratings(fields: dict[str, Any], problems: Problems) -> tuple[tuple[int, tuple[float, ...]], ...]:
    """Unusable ratings cost only the highlight metrics, since nothing else reads them."""
    if not fields.get("saliency_scores"):
        return ()
    try:
        clips = [int(as_number(clip, "a clip")) for clip in fields["relevant_clip_ids"]]
        scores = [tuple(as_number(score, "a rating") for score in each) for each in fields["saliency_scores"]]
        if min(clips) >= 0 and len(set(map(len, scores))) == 1 and scores[0]:
            return tuple(zip(clips, scores, strict=True))
    except (GroundingError, KeyError, TypeError, ValueError):
        pass
    problems.note("some `saliency_scores` don't fit their `relevant_clip_ids`, so highlights can't be scored.")
    return ()
