"""The project's table as JSON Lines, or as a JSON array of the same objects."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from grounding.annotations.annotation import Annotation, Problems
from grounding.annotations.document import InputFile, with_plain_keys
from grounding.annotations.table import Row, find_columns, read_rows


def recognises(document: InputFile) -> bool:
    return bool(document.values)


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    columns_of = cache(lambda header: find_columns(header, problems))
    rows = []
    for place, value in _unwrapped(document.values):
        with problems.at(place):
            with_plain_keys(value)
            rows.append(Row(place, columns_of(tuple(value)), list(value.values()), tuple(value)))
    return read_rows(rows, problems)


def _unwrapped(values: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The items of {"annotations": [...]} and its like."""
    if len(values) == 1 and isinstance(wrapper := values[0][1], dict):
        lists = [item for item in wrapper.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
        if len(lists) == 1:
            return [(f"item {number}", item) for number, item in enumerate(lists[0], 1)]
    return values
