"""A table as CSV, TSV or an Excel workbook: the project's own, or a labelling tool's."""

from collections.abc import Iterator
from dataclasses import replace

from grounding.annotations.annotation import Annotation, Problems
from grounding.annotations.document import InputFile
from grounding.annotations.sheet import Sheet, load_sheet
from grounding.annotations.table import Row, matching_columns, read_rows
from grounding.annotations.tools import boris, elan, label_studio
from grounding.errors import GroundingError
from grounding.timecodes import misread_minutes

_MARKER_TITLES = {"DaVinci Resolve": {"recordin", "recordout"}, "Premiere Pro": {"markername", "in", "out"}}


def recognises(document: InputFile) -> bool:
    """Whatever no other format knows is read as a table, whose errors say what a table needs."""
    return True


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    return read_sheet(sheet, problems) if (sheet := load_sheet(document)) else iter(())


def read_sheet(sheet: Sheet, problems: Problems) -> Iterator[Annotation]:
    for tool in (boris, elan, label_studio):
        if tool.recognises_sheet(sheet):
            return tool.read_sheet(sheet, problems)
    for editor, titles in _MARKER_TITLES.items():
        # Someone may have added the columns that it lacks.
        if titles <= set(sheet.titles) and len(matching_columns(sheet.header)) < 4:
            raise GroundingError(
                f"{sheet.path}, {sheet.header_place}: these are markers from {editor}, whose times are timecodes on a"
                " timeline. Add the columns video, start, end and query, with times in seconds or h:mm:ss.s from the"
                " start of the video's file."
            )
    return read_rows(_with_times_as_typed(sheet, sheet.rows(problems), problems), problems)


def _with_times_as_typed(sheet: Sheet, rows: list[Row], problems: Problems) -> list[Row]:
    times = [str(row[name]).strip() for row in rows for name in ("start", "end")]
    if not (typed := misread_minutes(times, sheet.is_workbook)):
        return rows
    shown = next(iter(typed))
    problems.note(
        f"times such as {shown} are read as minutes and seconds, since Excel makes that of {typed[shown]}."
        " If they are hours, write them in seconds."
    )
    indexes = {rows[0].columns[name].index for name in ("start", "end")}
    return [
        replace(
            row,
            cells=[typed.get(str(cell).strip(), cell) if n in indexes else cell for n, cell in enumerate(row.cells)],
        )
        for row in rows
    ]
