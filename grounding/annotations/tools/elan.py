"""ELAN's tab-delimited text: a column for each tier under a header, or a row for each annotation without one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from grounding.annotations.annotation import Annotation, Problems
from grounding.annotations.sheet import Line, Sheet, filled
from grounding.annotations.table import Row, matching_columns, plain_row, read_rows
from grounding.errors import GroundingError
from grounding.timecodes import parse_seconds

_MEDIA = re.compile(r'"?#(?:file:(?://)?)?(.+?) -- offset: (-?\d+)')
_TIME_TITLE = re.compile(r"(begintime|endtime|duration)(hhmmssms|ssmsec|msec|pal.*|ntsc.*|smpte.*|hhmmssff.*)")
# The usable formats, best first, with the seconds in a bare number. The others are timecodes.
_UNITS = {"hhmmssms": 1.0, "ssmsec": 1.0, "msec": 0.001}
# A letter for each format, in the order that ELAN writes them: clock, seconds, milliseconds, frames.
_SHAPES = {"c": r"\d+:\d\d:\d\d(\.\d+)?", "s": r"\d+[.,]\d+", "m": r"\d+", "f": r"\d+(:\d\d){3}"}


@dataclass(frozen=True)
class _Layout:
    start: int
    end: int
    unit_seconds: float
    queries: list[int]
    video: int | None = None


def recognises_sheet(sheet: Sheet) -> bool:
    """Not a table that has the project's own columns too."""
    found = matching_columns(sheet.header)
    if _has_header(sheet):
        return len(found) < 4 or any(title in ("file", "filepath") for title in sheet.titles)
    return len(found) < 3 and _layout_without_header(sheet) is not None


def read_sheet(sheet: Sheet, problems: Problems) -> Iterator[Annotation]:
    if not _has_header(sheet) and (layout := _layout_without_header(sheet)):
        lines = _data_lines(sheet)
        problems.note(f"an ELAN table, so the query is read from column {layout.queries[0] + 1}, for every tier.")
    else:
        layout, lines = _layout_of_header(sheet, problems), list(sheet.body(problems))
    only_video = _only_video(sheet, problems) if layout.video is None else None
    rows, empty = [], []
    for place, cells in lines:
        cell = Row(place, {}, cells, ()).cell
        # ELAN names its own file, which is usually named after the video.
        video = only_video if layout.video is None else "".join(filled([cell(layout.video)])).removesuffix(".eaf")
        queries = filled([cell(index) for index in layout.queries])
        empty += [] if queries else [place]
        for query in queries:
            text = re.sub(r"\s*\[a\d+\]$", "", query)  # The annotation's id.
            rows.append(plain_row(place, video, cell(layout.start), cell(layout.end), text, layout.unit_seconds))
    problems.left_out("annotations without text", empty)
    return read_rows(rows, problems, from_tool=True)


def _has_header(sheet: Sheet) -> bool:
    return any(title.startswith("begintime") and _TIME_TITLE.fullmatch(title) for title in sheet.titles)


def _layout_of_header(sheet: Sheet, problems: Problems) -> _Layout:
    titles, found = sheet.titles, matching_columns(sheet.header)
    formats = [name for name in _UNITS if {f"begintime{name}", f"endtime{name}"} <= set(titles)]
    if not formats:
        raise GroundingError(f"{sheet.path} is an ELAN table. Export it with a begin and an end time as hh:mm:ss.ms.")
    video = next((titles.index(title) for title in ("video", "filepath", "file") if title in titles), None)
    last_time = max(index for index, title in enumerate(titles) if _TIME_TITLE.fullmatch(title))
    texts = [
        index
        for index, title in enumerate(titles)
        if title and title not in ("video", "filepath", "file") and not _TIME_TITLE.fullmatch(title)
    ]
    # What stands before the times is the tier's or participant's name, unless someone has moved the columns.
    tiers = [index for index in texts if index > last_time] or texts
    queries = [column.index for column in found["query"][0]] if "query" in found else tiers
    if not queries:
        raise GroundingError(f"{sheet.path} is an ELAN table with no column of annotations. Name that one 'query'.")
    if [titles[index] for index in queries] != ["query"]:
        taken = " and ".join(repr(sheet.header[index]) for index in queries)
        others = "".join(f", not {sheet.header[index]!r}" for index in texts if index not in queries)
        problems.note(f"an ELAN table. Queries are read from {taken}{others}. To use one column, name it 'query'.")
    start, end = titles.index(f"begintime{formats[0]}"), titles.index(f"endtime{formats[0]}")
    return _Layout(start, end, _UNITS[formats[0]], queries, video)


def _layout_without_header(sheet: Sheet) -> _Layout | None:
    """From the first row: a tier, a participant, a begin, an end and a duration in each format, the text, a file."""
    cells = ["".join(filled([cell])) for _, line in _data_lines(sheet)[:1] for cell in line]
    shapes = "".join(next((s for s, form in _SHAPES.items() if re.fullmatch(form, cell)), "-") for cell in cells)
    has_media = bool(_media(sheet))
    for copies in (3, 2):
        if not (match := re.match(rf"([-m]{{0,2}})(cs?m?f?|sm?f?|mf?)\2{{{copies - 1}}}(?=.)", shapes)):
            continue
        start, step, text = len(match[1]), len(match[2]), match.end()
        times = cells[start:text:step]
        if copies == 3 and not _add_up(times):
            continue
        # Any table without a header may hold two times, or whole numbers of an unknown unit.
        if has_media or (match[2] != "m" and (copies == 3 or (step > 1 and match[2][0] == "c"))):
            files = [index for index, cell in enumerate(cells) if index > text and cell.endswith(".eaf")]
            return _Layout(start, start + step, 0.001 if match[2][0] == "m" else 1.0, [text], max(files, default=None))
    return None


def _add_up(times: Sequence[str]) -> bool:
    try:
        start, end, duration = (parse_seconds(time.replace(",", ".")) for time in times)
    except GroundingError:
        return False
    return abs(end - start - duration) < 0.002


def _data_lines(sheet: Sheet) -> list[Line]:
    return [line for line in sheet.lines if len(texts := filled(line[1])) > 1 and not _MEDIA.match(texts[0])]


def _media(sheet: Sheet) -> list[re.Match[str]]:
    """The lines at the top that name the media files, with videos before sound."""
    texts = [",".join(filled(cells)) for _, cells in sheet.lines[:50]]
    return [match for text in sorted(texts, key=lambda t: "ms per sample" not in t) if (match := _MEDIA.match(text))]


def _only_video(sheet: Sheet, problems: Problems) -> str:
    if not (media := _media(sheet)):
        return problems.video_from_file_name()
    video, offset = media[0].groups()
    if int(offset):
        raise GroundingError(
            f"{sheet.path}: ELAN plays {video} with an offset of {offset} ms, which these times may or may not include."
            " Export it with the master media's time offset added, and without the lines about media files."
        )
    if len(media) > 1:
        problems.note(f"it names {len(media)} media files, and the labels are put on {video}.")
    return video
