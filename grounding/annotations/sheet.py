"""The cells of a CSV, TSV or Excel file, and which line is their header."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from grounding.annotations.annotation import Problems
from grounding.annotations.document import MOST_BYTES, InputFile
from grounding.annotations.table import Column, Row, find_columns, matching_columns, plain_title
from grounding.annotations.workbook import read_workbook
from grounding.errors import GroundingError

# A place, such as "line 7", and its cells.
Line = tuple[str, Sequence[object]]

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 50


@dataclass(frozen=True)
class Sheet:
    path: Path
    lines: list[Line]
    # The line that looks most like a header, even if none does.
    header_index: int
    is_workbook: bool

    @property
    def header_place(self) -> str:
        return self.lines[self.header_index][0]

    @property
    def header(self) -> Sequence[object]:
        return self.lines[self.header_index][1]

    @cached_property
    def titles(self) -> list[str]:
        return [plain_title(cell) for cell in self.header]

    def body(self, problems: Problems) -> Iterator[Line]:
        """The lines below the header that hold data."""
        width = max((index for index, cell in enumerate(self.header, 1) if filled([cell])), default=0)
        for place, cells in self.lines[self.header_index + 1 :]:
            if _is_decoration(cells) or list(cells) == list(self.header):
                continue
            with problems.at(place):
                if not self.is_workbook and filled(cells[width:]):
                    advice = "put quotes around a cell with the separator in it"
                    raise GroundingError(f"it has {len(cells)} cells for {width} columns; {advice}")
                yield place, cells

    def rows(self, problems: Problems, known: dict[str, Column] | None = None) -> list[Row]:
        """The body under the four columns. The `known` ones are not looked for."""
        with problems.at(self.header_place):
            columns = find_columns(self.header, problems, known)
        problems.raise_any()
        return [Row(place, columns, cells, self.header) for place, cells in self.body(problems)]


def load_sheet(document: InputFile) -> Sheet | None:
    """None if there are no cells."""
    return _from_workbook(document.path) if document.text is None else _from_text(document.path, document.text)


def filled(cells: Sequence[object]) -> list[str]:
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def split_lines(path: Path, lines: list[str], skipped: int, **dialect: Any) -> list[Line]:
    """The cells of lines that have `skipped` others above them in their file."""
    # Otherwise a long cell fails in the same way as an open quote. Each column has a limit of its own.
    csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))
    reader = csv.reader(lines, skipinitialspace=True, strict=True, **dialect)
    found: list[Line] = []
    number = skipped + 1
    try:
        for cells in reader:
            found.append((f"line {number}", cells))
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        advice = 'Put quotes around the whole cell, and double ("") those inside it.'
        raise GroundingError(f"{path}, line {number}: a quote is not closed at its cell's end. {advice}") from error
    return found


def _is_decoration(cells: Sequence[object]) -> bool:
    """An empty row, a ruled line or a comment."""
    texts = filled(cells)
    return all(re.fullmatch(r"[-=_:+ ]+", text) for text in texts) or (len(texts) == 1 and texts[0].startswith("# "))


def _likeness(cells: Sequence[object]) -> int:
    """How many of the four columns a line names. ELAN puts a format after the name: "Begin Time - msec"."""
    return len(matching_columns([re.sub(r"(?<= Time) - .*", "", str(cell or "")) for cell in cells]))


def _from_text(path: Path, text: str) -> Sheet | None:
    """Split by the delimiter under which a line looks most like a header, or else has the most cells."""
    lines = io.StringIO(text).readlines()
    splits = [
        (_likeness(cells := _loosely_split(line, delimiter)), number, delimiter, len(cells))
        for number, line in enumerate(lines[:_MOST_LINES_ABOVE_HEADER])
        if line.strip()
        for delimiter in _DELIMITERS
    ]
    if not splits:
        return None
    # One name makes no header: a label may hold the word "stop".
    headers = [split for split in splits if split[0] > 1]
    best = max(headers, key=lambda split: split[0]) if headers else max(splits, key=lambda split: split[3])
    _, skipped, delimiter, _ = best
    above: list[Line] = [(f"line {n}", _loosely_split(line, delimiter)) for n, line in enumerate(lines[:skipped], 1)]
    # Spaces after a closing quote are harmless, but a strict reader would refuse them.
    body = [re.sub(r'" +$', '"', line) for line in lines[skipped:]]
    try:
        below = split_lines(path, body, skipped, delimiter=delimiter)
    except GroundingError:
        if delimiter != "\t":
            raise
        # Most programs that write tabs quote nothing, so a query may simply begin with a quote.
        below = split_lines(path, body, skipped, delimiter=delimiter, quoting=csv.QUOTE_NONE)
    return Sheet(path, above + below, skipped, is_workbook=False)


def _loosely_split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:5000]], delimiter=delimiter, skipinitialspace=True))


def _from_workbook(path: Path) -> Sheet | None:
    """The one sheet that has the columns."""
    sheets = {}
    for title, rows in read_workbook(path, _MOST_LINES_ABOVE_HEADER).items():
        lines: list[Line] = [(f"sheet {title!r}, row {number}", cells) for number, cells in rows.items()]
        if scores := [_likeness(cells) for _, cells in lines[:_MOST_LINES_ABOVE_HEADER]]:
            header_index = scores.index(max(scores))
            sheets[title] = max(scores), len(lines) - header_index - 1, Sheet(path, lines, header_index, True)
    if not sheets:
        return None
    score, _, best = max(sheets.values(), key=lambda found: found[:2])
    # BORIS writes a sheet for each observation, with a header that may name only the video and the query.
    alike = [
        title
        for title, (other_score, row_count, sheet) in sheets.items()
        if row_count and (other_score == 4 or (score and filled(sheet.header) == filled(best.header)))
    ]
    if len(alike) > 1:
        titles = " and ".join(map(repr, alike))
        raise GroundingError(f"{path}: the sheets {titles} each hold annotations. Keep one, or join them.")
    return best
