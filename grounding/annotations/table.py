"""The project's own table of video, start, end and query: its column names, and what a row must hold."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from grounding.annotations.annotation import Annotation, Problems, as_text
from grounding.errors import GroundingError
from grounding.queries import MOST_CHARACTERS, clean_query
from grounding.timecodes import DecimalMark, HoursOrMinutes, decimal_mark, parse_seconds

# For each column, groups of names in falling order of certainty. Two names of one group are ambiguous.
_NAMES = {
    "video": (
        "video",
        "file filename filepath path videofile videofilename videopath videoname",
        "videoid vid",
        "clip movie",
        "mediafile mediafilename mediafilepath",
        "name id",
    ),
    "start": ("start", "starttime timestart begin begintime tstart", "from in"),
    "end": ("end", "endtime timeend stop stoptime finish tend", "to out"),
    "query": ("query", "sentence caption querytext", "description text", "label", "behavior behaviour annotation"),
}
# Tables use these for other things too, so the user is told when one is taken.
_VAGUE_NAMES = ("name", "id", "description", "text", "label", "behavior", "behaviour", "annotation")
_UNIT = re.compile(r"(?:in)?(s|secs?|seconds?|h*m+s+|msec|milliseconds?|mins?|minutes?)?")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@#])")
# The prefix keeps a spreadsheet from taking the digits for a number.
_CONTENT_ID = re.compile(r"sha256:([0-9a-f]{32})")
# A spreadsheet saves TRUE and FALSE in its own language.
VERDICTS: dict[str, bool | None] = {
    "": None,
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "right", "ja", "wahr", "oui", "vrai", "sí", "verdadero"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "wrong", "nein", "falsch", "non", "faux", "falso"), False),
}
_SECONDS_IN = {"ms": 0.001, "msec": 0.001, "millisecond": 0.001, "min": 60.0, "minute": 60.0}


@dataclass(frozen=True)
class Column:
    index: int
    unit_seconds: float = 1.0


@dataclass(frozen=True)
class Row:
    place: str
    columns: dict[str, Column]
    cells: Sequence[object]
    header: Sequence[object]
    # Where the video begins on the clock of the row's times.
    offset_seconds: float = 0.0

    def __getitem__(self, name: str) -> object:
        return self.cell(self.columns[name].index)

    def cell(self, index: int) -> object:
        return self.cells[index] if index < len(self.cells) else None


def plain_title(cell: object) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(cell or "")).lower())


def matching_columns(header: Sequence[object]) -> dict[str, list[list[Column]]]:
    """For each of the four columns that a header has, the cells that could be it, grouped by falling certainty."""
    titles = [plain_title(cell) for cell in header]
    found: dict[str, list[list[Column]]] = {}
    for column, groups in _NAMES.items():
        for group in groups:
            units = [_unit(title, group.split(), is_time=column in ("start", "end")) for title in titles]
            if matches := [Column(index, unit) for index, unit in enumerate(units) if unit]:
                found.setdefault(column, []).append(matches)
    return found


def find_columns(
    header: Sequence[object], problems: Problems, known: dict[str, Column] | None = None
) -> dict[str, Column]:
    """The four columns, with a note on each that was not the obvious choice. The `known` ones are not looked for."""
    found, columns = matching_columns(header), dict(known or {})
    wanted = [column for column in _NAMES if column not in columns]
    if missing := [column for column in wanted if column not in found]:
        has = ", ".join(str(cell)[:30] for cell in header if cell) or "nothing"
        raise GroundingError(
            f"no {' or '.join(missing)} column among {has}. It needs a header with video, start, end and query."
        )
    for column in wanted:
        best, *others = found[column]
        if len(best) > 1:
            titles = " and ".join(repr(header[match.index]) for match in best)
            raise GroundingError(f"{titles} could each be the {column} column. Name just one of them {column!r}.")
        columns[column], title = best[0], header[best[0].index]
        rivals = "".join(f", not {header[match.index]!r}" for group in others for match in group)
        if plain_title(title) != column and (rivals or plain_title(title) in _VAGUE_NAMES):
            problems.note(f"the {column} is read from {title!r}{rivals}. To use another column, name it {column!r}.")
    return columns


def read_rows(rows: Sequence[Row], problems: Problems, from_tool: bool = False) -> Iterator[Annotation]:
    """A row that ends where it starts is a point event. A tool never groups thousands."""
    times = [cell for row in rows for cell in (row["start"], row["end"]) if isinstance(cell, str)]
    has_decimal_commas = from_tool and not any("." in time for time in times)
    mark, points, wordless = decimal_mark(times, "," if has_decimal_commas else "unknown"), [], []
    for row in rows:
        with problems.at(row.place):
            start, end = _seconds(row, "start", mark), _seconds(row, "end", mark)
            if from_tool and not any(map(str.isalnum, str(row["query"] or ""))):
                wordless.append(row.place)
                continue
            if start > end:
                raise GroundingError(f"the end ({row['end']}) is not after the start ({row['start']})")
            video, query, others = _text(row, "video"), clean_query(_text(row, "query")), _other_cells(row)
            own = {plain_title(title): cell.strip().lower() for title, cell in reversed(others)}
            content_id = _CONTENT_ID.fullmatch(own.get("contentid", ""))
            if (verdict := own.get("correct", "")) not in VERDICTS:
                advice = "Write yes or no, leave it empty, or rename a column that holds notes"
                raise GroundingError(f"{verdict!r} under `correct` is no verdict. {advice}")
            points += [row.place] * (start == end)
            yield Annotation(
                video,
                query,
                ((start, end) if start < end else (max(0.0, start - 0.5), end + 0.5),),
                row.place,
                video_id=content_id[1] if content_id else None,
                extra=tuple(pair for pair in others if plain_title(pair[0]) not in ("contentid", "correct")),
                may_be_hours=isinstance(row["end"], HoursOrMinutes),
                correct=VERDICTS[verdict],
                point_seconds=start if start == end else None,
            )
    problems.left_out("annotations without words", wordless)
    if points:
        problems.note(f"point events count as the second around them: {len(points):,}, the first at {points[0]}.")


def plain_row(place: str, video: object, start: object, end: object, query: object, unit_seconds: float = 1.0) -> Row:
    """A row for a format that has no such columns of its own."""
    columns = {name: Column(index, unit_seconds) for index, name in enumerate(_NAMES)}
    return Row(place, columns, (video, start, end, query), ())


def as_spreadsheet_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula. Reading the table takes it off again."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unit(title: str, names: Sequence[str], is_time: bool) -> float | None:
    """Seconds in the unit of a column with one of these names, as in "start (ms)"; None for another column."""
    if title in names:
        return 1.0
    for name in names if is_time else ():
        if title.startswith(name) and (unit := _UNIT.fullmatch(title.removeprefix(name))) and unit[1]:
            return _SECONDS_IN.get(unit[1]) or _SECONDS_IN.get(unit[1].removesuffix("s"), 1.0)
    return None


def _other_cells(row: Row) -> list[tuple[str, str]]:
    used = {column.index for column in row.columns.values()}
    return [
        (str(title), "" if (cell := row.cell(index)) is None else str(cell))
        for index, title in enumerate(row.header)
        if index not in used and title is not None and str(title).strip()
    ]


def _seconds(row: Row, name: str, mark: DecimalMark) -> float:
    _check_length(row, name)
    try:
        return parse_seconds(row[name], mark, row.columns[name].unit_seconds) - row.offset_seconds
    except GroundingError as error:
        raise GroundingError(f"the {name} {error}") from error


def _check_length(row: Row, name: str) -> None:
    if isinstance(cell := row[name], str) and (length := len(" ".join(cell.split()))) > MOST_CHARACTERS:
        raise GroundingError(f"the {name} has {length:,} characters, and the limit is {MOST_CHARACTERS:,}")


def _text(row: Row, name: str) -> str:
    _check_length(row, name)
    text = as_text(row[name], name)
    if re.fullmatch(r"#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)", text):
        raise GroundingError(f"the {name} is the spreadsheet error {text}")
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
