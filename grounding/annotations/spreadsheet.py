"""The project's table as CSV, TSV or an Excel workbook."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from grounding.annotations.document import MOST_BYTES, Document
from grounding.annotations.rows import Annotation, Problems
from grounding.annotations.table import Row, find_columns, matching_columns, read_rows
from grounding.errors import GroundingError

Lines = list[tuple[str, Sequence[object]]]

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 50


def recognises(document: Document) -> bool:
    """Whatever no other format knows is read as a table, whose errors say what a table needs."""
    return True


def read(document: Document, problems: Problems) -> Iterator[Annotation]:
    lines = _workbook(document.path) if document.text is None else _delimited(document.path, document.text)
    if not lines:
        return iter(())
    (header_place, header), *body = lines
    with problems.at(header_place):
        columns = find_columns(header)
    problems.raise_any()
    width = max(index for index, cell in enumerate(header, 1) if _filled([cell]))
    rows = []
    for place, cells in body:
        if _is_decoration(cells) or list(cells) == list(header):
            continue
        with problems.at(place):
            if document.text is not None and _filled(cells[width:]):
                raise GroundingError(
                    f"it has {len(cells)} cells for {width} columns; put quotes around a cell with the separator in it"
                )
            rows.append(Row(place, columns, cells, header))
    return read_rows(rows, problems)


def _filled(cells: Sequence[object]) -> list[str]:
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def _is_decoration(cells: Sequence[object]) -> bool:
    """An empty row, a ruled line or a comment."""
    filled = _filled(cells)
    return all(re.fullmatch(r"[-=_:+ ]+", text) for text in filled) or (len(filled) == 1 and filled[0].startswith("# "))


def _delimited(path: Path, text: str) -> Lines:
    """The header and the lines below it, split by the delimiter under which a line looks most like a header."""
    lines = io.StringIO(text).readlines()
    splits = [
        (
            len(matching_columns(next(csv.reader([line[:5000]], delimiter=delimiter, skipinitialspace=True)))),
            -n,
            delimiter,
        )
        for n, line in enumerate(lines[:_MOST_LINES_ABOVE_HEADER])
        if line.strip()
        for delimiter in _DELIMITERS
    ]
    if not splits:
        return []
    _, minus_skipped, delimiter = max(splits, key=lambda split: split[:2])
    # Spaces after a closing quote are harmless, but a strict reader would refuse them.
    body = [re.sub(r'" +$', '"', line) for line in lines[-minus_skipped:]]
    try:
        return _split(path, body, -minus_skipped, delimiter=delimiter)
    except GroundingError:
        if delimiter != "\t":
            raise
        # Most programs that write tabs quote nothing, so a query may simply begin with a quote.
        return _split(path, body, -minus_skipped, delimiter=delimiter, quoting=csv.QUOTE_NONE)


def _split(path: Path, lines: list[str], skipped: int, **dialect: Any) -> Lines:
    reader = csv.reader(lines, skipinitialspace=True, strict=True, **dialect)
    found: Lines = []
    number = skipped + 1
    try:
        for cells in reader:
            found.append((f"line {number}", cells))
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        advice = 'Put quotes around the whole cell, and double ("") those inside it.'
        raise GroundingError(f"{path}, line {number}: a quote is not closed at its cell's end. {advice}") from error
    return found


def _workbook(path: Path) -> Lines:
    """The header and the rows below it, from the one sheet that has the columns."""
    tables = {}
    for title, rows in _sheets(path).items():
        if scores := [len(matching_columns(cells)) for cells in rows[:_MOST_LINES_ABOVE_HEADER]]:
            lines: Lines = [(f"sheet {title!r}, row {number}", cells) for number, cells in enumerate(rows, 1)]
            tables[title] = max(scores), lines[scores.index(max(scores)) :]
    whole = [title for title, (score, lines) in tables.items() if score == 4 and len(lines) > 1]
    if len(whole) > 1:
        sheets = " and ".join(map(repr, whole))
        raise GroundingError(f"{path}: the sheets {sheets} each hold annotations. Keep one, or join them.")
    return max(tables.values(), key=lambda table: (table[0], len(table[1])), default=(0, []))[1]


def _sheets(path: Path) -> dict[str, list[list[object]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 2 * MOST_BYTES:
                raise ValueError(f"it unpacks to over {2 * MOST_BYTES // 2**20} MiB")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
            return {sheet.title: [[_as_shown(cell) for cell in row] for row in sheet.iter_rows()] for sheet in sheets}
    except Exception as error:  # openpyxl raises whatever its XML and zip layers do.
        raise GroundingError(f"{path} can't be read as an .xlsx workbook ({error}). Save it as CSV.") from error


def _as_shown(cell: Any) -> object:
    """What the person who typed a cell sees in it, where a spreadsheet stores something else."""
    value, pattern = cell.value, (cell.number_format or "").lower()
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        # Typed as 1:23, it is stored as hours and minutes, in a pattern without seconds.
        return value.total_seconds() / (1 if "s" in pattern else 60)
    if isinstance(value, datetime.date):
        return f"{value:%Y-%m-%d} (a date)"
    if isinstance(value, int) and re.fullmatch("00+", pattern):
        return f"{value:0{len(pattern)}}"
    return value
