"""Audacity's label tracks: a start, an end and a label between tabs, with no header and no video."""

import re
from collections.abc import Iterator

from grounding.annotations.annotation import Annotation, Problems
from grounding.annotations.document import InputFile
from grounding.annotations.table import plain_row, read_rows

_LINE = re.compile(r"\s*\d+[.,]\d+\t\d+[.,]\d+(\t[^\t\n]*)?(\n|$)")


def recognises(document: InputFile) -> bool:
    return bool(_LINE.match(document.text or ""))


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    video, rows = problems.video_from_file_name(), []
    for number, line in enumerate((document.text or "").split("\n"), 1):
        # A backslash begins the line of a label's frequencies.
        if line.strip() and not line.startswith("\\"):
            start, end, label, *_ = *line.split("\t", 2), None, None
            rows.append(plain_row(f"line {number}", video, start, end, label))
    return read_rows(rows, problems, from_tool=True)
