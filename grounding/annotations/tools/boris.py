"""BORIS: aggregated events, each with its start and stop, and tabular events, with a row for each of the two."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from grounding.annotations.annotation import Annotation, Problems, as_number
from grounding.annotations.sheet import Sheet, filled
from grounding.annotations.table import Column, Row, plain_row, plain_title, read_rows
from grounding.errors import GroundingError

# BORIS rounds times to a millisecond.
_TICK_SECONDS = 0.0005
# Of the table that BORIS imports.
_IMPORTED_TITLES = {"time", "subject", "code", "modifier", "comment"}


def recognises_sheet(sheet: Sheet) -> bool:
    titles = set(sheet.titles)
    own_titles = {"observationid", "mediafilename", "mediafilepath", "behaviortype", "behavioralcategory"}
    return ("behavior" in titles and bool(titles & own_titles)) or titles >= _IMPORTED_TITLES


def read_sheet(sheet: Sheet, problems: Problems) -> Iterator[Annotation]:
    titles, known = sheet.titles, {}
    if "behavior" not in titles:
        return _read_imported(sheet, problems)
    # `Description` is that of the whole observation.
    if "query" not in titles:
        known["query"] = Column(titles.index("behavior"))
        problems.note("a BORIS table, so the query is read from 'Behavior'. To use another column, name it 'query'.")
    is_tabular = "time" in titles and bool({"status", "behaviortype"} & set(titles)) and "starts" not in titles
    if is_tabular:
        known |= {"start": Column(titles.index("time")), "end": Column(len(titles))}
    rows = sheet.rows(problems, known)
    if is_tabular:
        rows = _paired(titles, rows, problems)
    return read_rows(_on_their_videos(sheet, rows, problems), problems, from_tool=True)


def _read_imported(sheet: Sheet, problems: Problems) -> Iterator[Annotation]:
    """A code's rows start and stop it in turn, unless the comment calls one a point."""
    started, rows = dict[tuple[str, ...], Row](), []
    for place, cells in sheet.body(problems):
        own = _fields(sheet.titles, row := Row(place, {}, cells, ()))
        time = row.cell(sheet.titles.index("time"))
        event = tuple(own.get(title, "") for title in ("video", "subject", "code", "modifier"))
        start = (
            time if own["comment"].startswith("point") else started.pop(event)["start"] if event in started else None
        )
        video = own.get("video") or problems.video_from_file_name()
        row = plain_row(place, video, time if start is None else start, time, own["code"])
        status = "predicted" if own["comment"].endswith(", predicted") else ""
        row = replace(row, cells=[*row.cells, status], header=[None] * len(row.cells) + ["status"])
        if start is None:
            started[event] = row
        else:
            rows.append(row)
    for row in started.values():
        with problems.at(row.place):
            raise GroundingError("this event has no stop. If it is a point, write `point` as its comment")
    return read_rows(rows, problems, from_tool=True)


def _fields(titles: Sequence[str], row: Row) -> dict[str, str]:
    return {title: "".join(filled([row.cell(index)])) for index, title in enumerate(titles)}


def _paired(titles: Sequence[str], rows: list[Row], problems: Problems) -> list[Row]:
    """Each START row with its STOP's time in a last cell. A POINT stops at its own time."""
    stops: dict[str, object] = {}
    started: dict[tuple[str, ...], Row] = {}
    latest: dict[tuple[str, ...], tuple[str, object]] = {}
    for row in rows:
        fields = _fields(titles, row)
        event = tuple(
            text
            for title, text in fields.items()
            if title in ("observationid", "subject", "behavior") or title.startswith("modifier")
        )
        status = (fields.get("behaviortype") or fields.get("status", "")).upper()
        # BORIS counts the events before a time to tell its status, so two at one time get the same.
        if status != "POINT" and latest.get(event) == (status, row["start"]):
            status = "STOP" if event in started else "START"
        else:
            latest[event] = status, row["start"]
        with problems.at(row.place):
            if status == "POINT":
                stops[row.place] = row["start"]
            elif status == "START" and event not in started:
                started[event] = row
            elif status == "STOP" and event in started:
                stops[started.pop(event).place] = row["start"]
            else:
                expected = "STOP" if event in started else "START or POINT"
                raise GroundingError(f"{fields['behavior']!r} has {status!r} where {expected} is expected")
    for row in started.values():
        with problems.at(row.place):
            raise GroundingError("this START has no STOP")
    return [
        replace(row, cells=[*map(row.cell, range(len(titles))), stops[row.place]]) for row in rows if row.place in stops
    ]


def _on_their_videos(sheet: Sheet, rows: list[Row], problems: Problems) -> list[Row]:
    """BORIS counts from the observation's time offset, and straight on through videos that play one after another."""
    # BORIS 7 puts the offset above the header.
    above = [texts for _, cells in sheet.lines[: sheet.header_index] if len(texts := filled(cells)) > 1]
    usual = {plain_title(texts[0]): texts[1] for texts in above}
    placed, first_videos = [], dict[str | None, str]()
    for row in rows:
        fields, video = usual | _fields(sheet.titles, row), str(row["video"]).strip()
        with problems.at(row.place):
            if "totallength" in fields and first_videos.setdefault(fields.get("observationid"), video) != video:
                raise GroundingError(
                    "its observation has several videos, and the table doesn't say when each begins."
                    " Export it with BORIS 8 or later."
                )
            placed += _parts(row, _number(fields.get("timeoffsets") or "0", "the time offset"), fields)
    if any(row.offset_seconds for row in placed):
        problems.note("the observation's times were converted to times from the start of each video.")
    return placed


def _parts(row: Row, offset: float, fields: dict[str, str]) -> list[Row]:
    """The event in each video that it reaches, by a source such as "player #1:a.mp4;b.mp4|player #2:c.mp4".

    BORIS picks a row's own media file without taking the offset off, and writes "Not found" past the end.
    """
    videos = fields.get("source", "").split("|")[0].removeprefix("player #1:").split(";")
    durations = fields.get("mediadurations", "").split("|")[0].split(";")
    if len(videos) == 1:
        named = {"video": videos[0]} if row["video"] == "Not found" and videos[0] else {}
        return [_changed(row, offset, named)]
    if len(durations) != len(videos):
        raise GroundingError("'Source' and 'Media duration (s)' don't say when each video begins in its observation")
    start, end = (_number(str(row[name] or ""), f"the {name}") for name in ("start", "end"))
    # The last video takes whatever lies past the end, to be clamped like any other label.
    begins = [*accumulate((_number(duration, "a media duration") for duration in durations[:-1]), initial=offset)]
    first = max(0, bisect_right(begins, start + _TICK_SECONDS) - 1)
    last = max(first, bisect_right(begins, end - _TICK_SECONDS) - 1)
    edges = [start, *begins[first + 1 : last + 1], end]
    return [
        _changed(row, begins[number], {"video": videos[number], "start": since, "end": until})
        for number, (since, until) in enumerate(pairwise(edges), first)
    ]


def _changed(row: Row, offset: float, cells: Mapping[str, object]) -> Row:
    by_index = {row.columns[name].index: cell for name, cell in cells.items()}
    return replace(row, cells=[by_index.get(n, cell) for n, cell in enumerate(row.cells)], offset_seconds=offset)


def _number(text: str, name: str) -> float:
    return as_number(text.replace(",", "."), name)
