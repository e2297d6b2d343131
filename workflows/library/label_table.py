"""Reading the page's labels after people have edited them: a bad row costs only itself, and its text is kept."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from grounding.annotations import Annotation, spreadsheet
from grounding.annotations.annotation import Problems
from grounding.annotations.document import InputFile
from grounding.annotations.sheet import Sheet, filled, load_sheet
from grounding.annotations.table import VERDICTS, find_columns, plain_title
from grounding.errors import GroundingError

# Not "label_id", which people's own tables use for the number of a class.
ID_COLUMN = "label_uid"
COLUMNS = ("video", "start", "end", "query", "content_id", ID_COLUMN, "correct")


@dataclass(frozen=True)
class BadRow:
    place: str
    cause: str
    # As a line of CSV under `COLUMNS` and the added columns, so that it can be saved with the rest and mended later.
    text: str


@dataclass(frozen=True)
class LabelTable:
    rows: tuple[Annotation, ...] = ()
    bad_rows: tuple[BadRow, ...] = ()
    added_columns: tuple[str, ...] = ()


class _Causes(Problems):
    def by_place(self) -> dict[str, str]:
        return dict(self._found)


def read_label_table(path: Path) -> LabelTable:
    """Raises GroundingError only if the file as a whole can't be read, as when its header is gone."""
    if not path.is_file():
        return LabelTable()
    sheet, unsplit = _without_open_quotes(InputFile.load(path))
    if sheet is None:
        return LabelTable()
    causes, sheet = _Causes(path), _with_notes_apart(sheet)
    rows = tuple(spreadsheet.read_sheet(sheet, causes))
    columns = find_columns(sheet.header, Problems(path))
    titles = {index: str(title) for index, title in enumerate(sheet.header) if str(title or "").strip()}
    known: list[int | None] = [columns[name].index for name in COLUMNS[:4]]
    own = {plain_title(title): index for index, title in reversed(titles.items())}
    known += [own.get(plain_title(name)) for name in COLUMNS[4:]]
    added = [index for index, title in titles.items() if index not in known and not is_own_column(title)]
    lines = dict(sheet.lines)
    bad = [BadRow(place, cause, _line(lines[place], [*known, *added])) for place, cause in causes.by_place().items()]
    return LabelTable(rows, (*bad, *unsplit), tuple(titles[index] for index in added))


def is_own_column(title: str, names: Sequence[str] = COLUMNS[4:]) -> bool:
    return plain_title(title) in map(plain_title, names)


def _with_notes_apart(sheet: Sheet) -> Sheet:
    """A file without ids is older than verdicts, so `correct` may hold any words. Those move to a column of notes."""
    if "correct" not in sheet.titles or plain_title(ID_COLUMN) in sheet.titles:
        return sheet
    at, lines = sheet.titles.index("correct"), []
    for number, (place, cells) in enumerate(sheet.lines):
        own = "".join(filled(cells[at : at + 1]))
        pair = (own, "correct (notes)") if number == sheet.header_index else (own, "")
        pair = ("", own) if number > sheet.header_index and own.lower() not in VERDICTS else pair
        lines.append((place, [*cells[:at], *pair, *cells[at + 1 :]] if own or cells[at:] else cells))
    has_notes = any(filled(cells[at + 1 : at + 2]) for _, cells in lines[sheet.header_index + 1 :])
    return replace(sheet, lines=lines) if has_notes else sheet


def _without_open_quotes(document: InputFile) -> tuple[Sheet | None, list[BadRow]]:
    """An open quote swallows the lines below it, so its line is set aside and the rest are split again."""
    unsplit: list[BadRow] = []
    while True:
        try:
            return load_sheet(document), unsplit
        except GroundingError as error:
            found = re.search(r", line (\d+): (a quote is not closed[^.]*)", str(error))
            lines = (document.text or "").split("\n")
            if not found or not lines[index := int(found[1]) - 1]:
                raise
            unsplit.append(BadRow(f"line {found[1]}", found[2], lines[index]))
            document = replace(document, text="\n".join([*lines[:index], "", *lines[index + 1 :]]))


def _line(cells: Sequence[object], order: Sequence[int | None]) -> str:
    texts = {index: "" if cell is None else str(cell) for index, cell in enumerate(cells)}
    ordered = ["" if index is None else texts.pop(index, "") for index in order]
    # The other rows are saved with decimal points, and a file with both marks is ambiguous.
    ordered[1:3] = [re.sub(r"(?<=\d),(?=\d{1,2}$)", ".", time) for time in ordered[1:3]]
    line = io.StringIO()
    csv.writer(line).writerow([*ordered, *filter(None, texts.values())])
    return line.getvalue().removesuffix("\r\n")
