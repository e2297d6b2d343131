"""The files of a coded library: events, a summary and an ethogram, and on request files for ELAN and BORIS."""

import io
import mimetypes
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from itertools import count, groupby
from pathlib import Path

from extractors.storage.downloads import file_sha256
from grounding.annotations.table import as_spreadsheet_text
from grounding.annotations.tools.eaf import PREDICTED
from pipeline._output.destinations import check_replaceable, write_result
from pipeline._output.ethogram import draw_ethograms
from pipeline._output.text import csv_text, one_line
from pipeline._output.verdicts import take_verdicts
from workflows.coding import Coding, Event
from workflows.export import export_names
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.videos import VideoFile

Table = list[Sequence[object]]

_EVENT_COLUMNS = ("video", "start", "end", "query", "status", "score", "correct")
_SUMMARY_COLUMNS = ("video", "code", "count", "confirmed", "total_seconds", "mean_seconds", "first_seconds")
_NAMES = ("events.csv", "summary.csv", "to-check.csv", "coded.xlsx", "ethogram.pdf")


def prepare_folder(context: Context, folder: Path) -> None:
    """Before the work. A table with verdicts gets another name, since it may hold notes too. None is replaced."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    judged = [path for path in take_verdicts(context, [folder]) if path.parent == folder.resolve()]
    for path in (folder / name for name in _NAMES if folder.resolve() / name not in judged):
        check_replaceable(path, "an earlier result")
    for path in judged:
        kept = path.replace(path.with_stem(f"{path.stem}-as-edited-{file_sha256(path)[:8]}"))
        context.progress.say(f"Your {path.name} is kept as {kept.name}.")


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
    context.workspace.remember_paths("coded", [*context.workspace.recall_paths("coded"), folder])
    return replace(coding, files=[*map(str, files)])


def _events_table(events: Iterable[Event]) -> Table:
    """The last column is left for the user's verdicts."""
    return [_EVENT_COLUMNS, *((*astuple(event), None) for event in events)]


def _in_lanes(events: Iterable[Event]) -> Iterator[tuple[Event, int]]:
    """Each event with the first number, from 1, under which it overlaps no other of its code."""
    ends_ms: dict[tuple[str, int], int] = {}
    for event in events:
        start, end = _milliseconds(event)
        lane = next(lane for lane in count(1) if ends_ms.get((event.code, lane), 0) <= start)
        ends_ms[event.code, lane] = end
        yield event, lane


def _milliseconds(event: Event) -> tuple[int, int]:
    """An annotation of ELAN must have a length."""
    return (start := round(1000 * event.start_seconds)), max(round(1000 * event.end_seconds), start + 1)


def _boris_table(events: Iterable[Event]) -> Table:
    """As BORIS's `load_observations_from_spreadsheet` takes it: a row for each start and stop."""
    rows = []
    for event, lane in _in_lanes(events):
        # BORIS pairs the rows of each code and modifier in turn.
        modifier = f"overlap {lane}" if lane > 1 else None
        is_point = event.start_seconds == event.end_seconds
        marks = (
            {"point": event.start_seconds} if is_point else {"start": event.start_seconds, "stop": event.end_seconds}
        )
        rows += [
            (time, None, event.code, modifier, f"{mark}, {event.status}", event.video) for mark, time in marks.items()
        ]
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
    for event, lane in _in_lanes(events):
        tier = event.code + f" (overlap {lane})" * (lane > 1) + PREDICTED * (event.status == "predicted")
        if tier not in eaf.tiers:
            eaf.add_tier(tier)
        eaf.add_annotation(tier, *_milliseconds(event), event.code)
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
