"""BORIS: aggregated events, each with its start and stop, and tabular events, with a row for each of the two."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from grounding.annotations.annotation import Annotation, Problems, as_number
from grounding.annotations.sheet import Sheet, filled
from grounding.annotations.table import Column, Row, plain_title, read_rows
from grounding.errors import GroundingError


def recognises_sheet(sheet: Sheet) -> bool:
    titles = set(sheet.titles)
    own_titles = {"observationid", "mediafilename", "mediafilepath", "behaviortype", "behavioralcategory"}
    return "behavior" in titles and bool(titles & own_titles)


def read_sheet(sheet: Sheet, problems: Problems) -> Iterator[Annotation]:
    titles, known = sheet.titles, {}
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


def _fields(titles: Sequence[str], row: Row) -> dict[str, str]:
    return {title: "".join(filled([row.cell(index)])) for index, title in enumerate(titles)}


def _paired(titles: Sequence[str], rows: list[Row], problems: Problems) -> list[Row]:
    """Each START row with its STOP's time in a last cell. A POINT stops at its own time."""
    stops: dict[str, object] = {}
    started: dict[tuple[str, ...], Row] = {}
    for row in rows:
        fields = _fields(titles, row)
        event = tuple(
            text
            for title, text in fields.items()
            if title in ("observationid", "subject", "behavior") or title.startswith("modifier")
        )
        status = (fields.get("behaviortype") or fields.get("status", "")).upper()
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
            offset = _number(fields.get("timeoffsets") or "0", "the time offset") + _played_before(video, fields)
            placed.append(replace(row, offset_seconds=offset))
    if any(row.offset_seconds for row in placed):
        problems.note("the observation's times were converted to times from the start of each video.")
    return placed


def _played_before(video: str, fields: dict[str, str]) -> float:
    """From a source such as "player #1:a.mp4;b.mp4|player #2:c.mp4" and durations such as "60.0;30.0|90.0"."""
    videos = fields.get("source", "").split("|")[0].removeprefix("player #1:").split(";")
    durations = fields.get("mediadurations", "").split("|")[0].split(";")
    if len(videos) == 1:
        return 0.0
    if videos.count(video) != 1 or len(durations) != len(videos):
        raise GroundingError(f"'Source' and 'Media duration (s)' don't say when {video} begins in its observation")
    return sum(_number(duration, "a media duration") for duration in durations[: videos.index(video)])


def _number(text: str, name: str) -> float:
    return as_number(text.replace(",", "."), name)
