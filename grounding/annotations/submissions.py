"""QVHighlights' prediction format: a JSON line for each `qid`, in any order."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from grounding.annotations.annotation import Annotation, Problems, as_number, as_text
from grounding.annotations.document import InputFile, with_plain_keys
from grounding.errors import GroundingError
from grounding.moments import Moment

_WINDOWS, _SALIENCY = "pred_relevant_windows", "pred_saliency_scores"


@dataclass(frozen=True)
class SubmissionEntry:
    """One query's windows as they are listed, and a score for each 2 s clip. None for a task that is left out."""

    moments: tuple[Moment, ...] | None
    saliency: tuple[float, ...] | None


def read_submission(document: InputFile) -> dict[str, SubmissionEntry]:
    """By `qid`. Empty for a file in another format."""
    tasks = [key for key in (_WINDOWS, _SALIENCY) if key in document.first_object]
    problems, entries = Problems(document.path), {}
    for place, value in document.values if tasks else ():
        with problems.at(place):
            fields = with_plain_keys(value)
            if (query_id := as_text(fields.get("qid"), "qid")) in entries:
                raise GroundingError(f"the qid {query_id} is answered twice")
            for key in tasks:
                if not isinstance(fields.get(key), list):
                    raise GroundingError(f"it needs a list of `{key}`")
            entries[query_id] = SubmissionEntry(
                tuple(map(_moment, fields[_WINDOWS])) if _WINDOWS in tasks else None,
                tuple(as_number(score, "a saliency") for score in fields[_SALIENCY]) if _SALIENCY in tasks else None,
            )
    problems.raise_any()
    return entries


def query_ids(path: Path, rows: Sequence[Annotation]) -> list[str]:
    """The `qid` of each row, by which the submission at `path` refers to it."""
    for row in rows:
        if row.query_id is None:
            raise GroundingError(f"A submission ({path}) goes by `qid`, and the annotation at {row.place} has none.")
    ids = [str(row.query_id).strip() for row in rows]
    for repeated, count in Counter(ids).most_common(1):
        if count > 1:
            raise GroundingError(
                f"A submission ({path}) goes by `qid`, and {count} annotations have the qid {repeated}."
            )
    return ids


def format_entry(row: Annotation, moments: Sequence[Moment], saliency: Sequence[float]) -> str:
    # The official script needs a first window, and ranks by score, so scores must not rise down the list.
    moments = moments or [Moment(0.0, 0.0, 0.0)]
    scores = accumulate((moment.score for moment in moments), min)
    windows = [[m.start_seconds, m.end_seconds, score] for m, score in zip(moments, scores, strict=True)]
    fields = {"qid": row.query_id, "query": row.query, "vid": row.video, _WINDOWS: windows, _SALIENCY: list(saliency)}
    return json.dumps(fields) + "\n"


def _moment(value: object) -> Moment:
    if not isinstance(value, list) or len(value) != 3:
        raise GroundingError(f"{value!r} is not a [start, end, score] window")
    start, end, score = map(as_number, value, ("start", "end", "score"))
    return Moment(start, end, score)
