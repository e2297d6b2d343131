"""The files of a coded library: events, a summary and an ethogram, and on request files for ELAN and BORIS."""

import io
import mimetypes
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from itertools import groupby
from pathlib import Path

from grounding.annotations.table import as_spreadsheet_text
from grounding.annotations.tools.eaf import PREDICTED
from pipeline._output.destinations import check_replaceable, write_result
from pipeline._output.ethogram import draw_ethograms
from pipeline._output.text import csv_text, one_line
from workflows.coding import Coding, Event
from workflows.export import export_names
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.videos import VideoFile

Table = list[Sequence[object]]

_EVENT_COLUMNS = ("video", "start", "end", "query", "status", "score", "correct")
_SUMMARY_COLUMNS = ("video", "code", "count", "confirmed", "total_seconds", "mean_seconds", "first_seconds")
_NAMES = ("events.csv", "summary.csv", "to-check.csv", "coded.xlsx", "ethogram.pdf")


def check_folder(folder: Path) -> None:
    """Before the work. A table that somebody has filled in is never replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    for name in _NAMES:
        check_replaceable(folder / name, "an earlier result")


def write_coding(context: Context, coding: Coding, folder: Path, elan: bool, boris: bool) -> Coding:
    events = _events_table(coding.events)
    summary: Table = [_SUMMARY_COLUMNS, *map(astuple, coding.summary)]
    contents = (
        *map(_csv, (events, summary, _events_table(coding.to_check))),
        _workbook({"events": events, "summary": summary}),
        draw_ethograms(coding),
    )
    files = {folder / name: content for name, content in zip(_NAMES, contents, strict=True)}
    by_video = {video: list(own) for video, own in groupby(coding.events, key=lambda event: event.video)}
    videos = [VideoFile(path, path, only_named=not Path(path).is_absolute()) for path in coding.durations_seconds]
    for video, (*folders, name) in zip(videos, export_names(context, videos), strict=True) if elan or boris else ():
        own = by_video.get(video.path, [])
        if elan:
            files[folder.joinpath("elan", *folders, f"{name}.eaf")] = _eaf(video, own, coding.codes)
        if boris:
            files[folder.joinpath("boris", *folders, f"{name}.xlsx")] = _workbook({"events": _boris_table(own)})
    for path in files:
        check_replaceable(path, "an earlier result")
    for path, content in files.items():
        write_result(path, content)
    return replace(coding, files=[*map(str, files)])


def _events_table(events: Iterable[Event]) -> Table:
    """The last column is left for the user's verdicts."""
    return [_EVENT_COLUMNS, *((*astuple(event), None) for event in events)]


def _boris_table(events: Iterable[Event]) -> Table:
    """As BORIS's `load_observations_from_spreadsheet` takes it: a row for each start and stop."""
    rows = []
    for event in events:
        is_point = event.start_seconds == event.end_seconds
        marks = (
            {"point": event.start_seconds} if is_point else {"start": event.start_seconds, "stop": event.end_seconds}
        )
        rows += [(time, None, event.code, None, f"{mark}, {event.status}", event.video) for mark, time in marks.items()]
    # At one time, a stop comes before the next start.
    rows.sort(key=lambda row: (row[0], not row[4].startswith("stop")))
    return [("time", "subject", "code", "modifier", "comment", "video"), *rows]


def _eaf(video: VideoFile, events: Sequence[Event], codes: Sequence[str]) -> bytes:
    from pympi.Elan import Eaf, to_string

    eaf = Eaf(author="pipeline")
    eaf.remove_tier("default")
    kind = mimetypes.guess_type(video.path)[0] or "video/*"
    eaf.add_linked_file(video.path if video.only_named else Path(video.path).as_uri(), mimetype=kind)
    for code in codes:
        eaf.add_tier(code)
    ends: dict[str, int] = {}
    for event in events:
        start, suffix = round(1000 * event.start_seconds), PREDICTED * (event.status == "predicted")
        # Annotations of one tier must not overlap, and must have a length.
        tiers = (f"{event.code}{f' {number}' * (number > 1)}{suffix}" for number in range(1, len(events) + 2))
        tier = next(tier for tier in tiers if ends.get(tier, 0) <= start)
        ends[tier] = max(round(1000 * event.end_seconds), start + 1)
        if tier not in eaf.tiers:
            eaf.add_tier(tier)
        eaf.add_annotation(tier, start, ends[tier], event.code)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{to_string(eaf)}'.encode(errors="replace")


def _cells(row: Sequence[object]) -> Iterator[object]:
    return (round(cell, 3) if isinstance(cell, float) else cell for cell in row)


def _csv(table: Table) -> bytes:
    rows = ([as_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in _cells(row)] for row in table)
    # Without a byte order mark, Excel reads the file in the local code page.
    return (text := csv_text(rows)).encode("ascii" if text.isascii() else "utf-8-sig", errors="replace")


def _workbook(sheets: dict[str, Table]) -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    book.remove(book.worksheets[0])
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for number, row in enumerate(table, 1):
            for column, value in enumerate(_cells(row), 1):
                cell = sheet.cell(number, column, one_line(value) if isinstance(value, str) else value)
                if isinstance(value, str):
                    cell.data_type = "s"  # Text that begins with "=" is no formula.
    book.save(content := io.BytesIO())
    return content.getvalue()
