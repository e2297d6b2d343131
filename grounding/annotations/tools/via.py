"""The VGG Image Annotator's CSV files, which keep their header in a comment and JSON in their cells."""

import io
import re
from collections.abc import Iterator
from typing import Any

from grounding.annotations.annotation import Annotation, Problems
from grounding.annotations.document import InputFile, parse_json
from grounding.annotations.sheet import filled, split_lines
from grounding.annotations.table import plain_row, read_rows
from grounding.errors import GroundingError

_HEADER = re.compile(r"^# CSV_HEADER = metadata_id([,;\t])", re.MULTILINE)


def recognises(document: InputFile) -> bool:
    if {"project", "attribute", "file", "metadata"} <= document.first_object.keys():
        raise GroundingError(f"{document.path} is a project of the VGG Image Annotator. Export its annotations as CSV.")
    return bool(_HEADER.search(document.text or ""))


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    text = document.text or ""
    match = next(_HEADER.finditer(text))
    above, below = text[: match.start()], io.StringIO(text[match.start() :]).readlines()
    (_, header), *lines = split_lines(document.path, below, above.count("\n"), delimiter=match[1])
    attributes = {}
    if described := re.search(r"^# ATTRIBUTE = (\{.*\})", above, re.MULTILINE):
        with problems.at("the line of attributes"):
            attributes = parse_json(described[1])
    rows, unnamed = [], []
    for place, cells in lines:
        if filled(cells):
            with problems.at(place):
                video, times, labels = _segment(dict(zip(map(str, header), map(str, cells), strict=False)), attributes)
                if not labels:
                    unnamed.append(place)
                    continue
                if len(labels) > 1:
                    problems.note("where a segment has several attributes, its query is all their values.")
                rows.append(plain_row(place, video, times[0], times[-1], ", ".join(labels)))
    problems.left_out("rows without a time or a label", unnamed)
    return read_rows(rows, problems, from_tool=True)


def _segment(fields: dict[str, str], attributes: dict[str, Any]) -> tuple[object, list[object], list[str]]:
    try:
        if "temporal_coordinates" in fields:
            times = list(parse_json(fields["temporal_coordinates"]))
        else:
            times = [fields["temporal_segment_start"], fields["temporal_segment_end"]]
        # The value of an attribute with options is an option's id.
        labels = [
            str(attributes.get(key, {}).get("options", {}).get(value, value))
            for key, value in parse_json(fields["metadata"]).items()
            if value not in ("", "_DEFAULT")
        ]
        return parse_json(fields["file_list"])[0], times, labels if times else []
    except (LookupError, AttributeError, TypeError) as error:
        raise GroundingError("it is not a row as the VGG Image Annotator writes it") from error
