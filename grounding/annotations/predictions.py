"""The project's prediction format: a JSON line of moments for each annotation, in the annotations' order."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grounding.annotations.annotation import Annotation, Problems, as_number, as_text
from grounding.annotations.document import InputFile, with_plain_keys
from grounding.errors import GroundingError
from grounding.moments import Moment
from grounding.queries import clean_query


@dataclass(frozen=True)
class Prediction:
    video: str
    query: str
    moments: tuple[Moment, ...]
    place: str


def read_predictions(path: Path) -> list[Prediction]:
    """Each line's moments by falling score; equal scores keep the file's order."""
    problems, predictions = Problems(path), []
    for place, value in InputFile.load(path).values:
        with problems.at(place):
            fields = with_plain_keys(value)
            if not isinstance(fields.get("moments"), list):
                raise GroundingError("it needs a list of `moments`, each with a start, an end and a score")
            moments = sorted(map(_moment, fields["moments"]), key=lambda moment: -moment.score)
            query = clean_query(as_text(fields.get("query"), "query"))
            predictions.append(Prediction(as_text(fields.get("video"), "video"), query, tuple(moments), place))
    problems.raise_any()
    if not predictions:
        raise GroundingError(f'{path} holds no predictions: JSON Lines of {{"video", "query", "moments"}}.')
    return predictions


def check_order(path: Path, predictions: Sequence[Prediction], rows: Sequence[Annotation]) -> None:
    """Refuse predictions that answer other rows than these."""
    for prediction, row in zip(predictions, rows, strict=False):
        if _identity(prediction) != _identity(row):
            raise GroundingError(
                f"{path}, {prediction.place}: it answers {prediction.query!r} in {prediction.video}, but the annotation"
                f" in that place ({row.place}) is {row.query!r} in {row.video}. Keep the annotations' order."
            )
    if len(predictions) != len(rows):
        raise GroundingError(f"{path} has {len(predictions):,} predictions for {len(rows):,} annotations.")


def format_predictions(rows: Iterable[Annotation], answers: Iterable[Sequence[Moment]]) -> str:
    return "".join(
        json.dumps({"video": row.video, "query": row.query, "moments": [moment_fields(moment) for moment in moments]})
        + "\n"
        for row, moments in zip(rows, answers, strict=True)
    )


def moment_fields(moment: Moment) -> dict[str, Any]:
    """A moment as every JSON output spells it."""
    span = {"start": moment.start_seconds, "end": moment.end_seconds}
    span |= {"labelled": True} if moment.labelled else {}
    return span | {"score": moment.score, "fits": moment.fits, "track": moment.track, "words": moment.words}


def _moment(value: object) -> Moment:
    fields = with_plain_keys(value)
    start, end, score = (as_number(fields.get(name), name) for name in ("start", "end", "score"))
    return Moment(start, end, score)


def _identity(row: Prediction | Annotation) -> tuple[str, str]:
    """What two programs agree on, whatever they do to folders, suffixes, case and punctuation."""
    name = row.video.replace("\\", "/").rpartition("/")[2]
    stem, _, suffix = name.rpartition(".")
    has_suffix = stem and len(suffix) <= 4 and not suffix.isdigit()
    return stem if has_suffix else name, "".join(filter(str.isalnum, row.query.casefold()))
