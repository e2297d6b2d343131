"""Charades-STA: lines of `id start end##sentence`, without durations."""

import re
from collections.abc import Iterator

from grounding.annotations.annotation import Annotation, Problems, as_number
from grounding.annotations.document import InputFile
from grounding.errors import GroundingError
from grounding.queries import clean_query

_LINE = re.compile(r"\s*(\S+)[ \t]+(-?[\d.]+)[ \t]+(-?[\d.]+)[ \t]*##(.*)")


def recognises(document: InputFile) -> bool:
    return any(map(_LINE.fullmatch, (document.text or "").lstrip().split("\n", 3)[:3]))


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    for number, line in enumerate((document.text or "").split("\n"), 1):
        if line.strip():
            with problems.at(place := f"line {number}"):
                if not (match := _LINE.fullmatch(line)):
                    raise GroundingError("expected `id start end##sentence`")
                span = as_number(match[2], "start"), as_number(match[3], "end")
                yield Annotation(match[1], clean_query(match[4]), (span,), place)
