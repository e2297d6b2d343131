"""Reads moments back from an exported table, or from any annotations whose videos can be found."""

from collections.abc import Sequence
from pathlib import Path

from extractors.errors import Option, Remedy
from extractors.video.editing import describe_media
from grounding.annotations import Annotation
from grounding.annotations.annotation import Problems
from grounding.annotations.table import as_spreadsheet_text, plain_title
from grounding.errors import GroundingError
from grounding.moments import Moment
from grounding.timecodes import format_clock
from workflows.datasets.labelled_videos import read_files
from workflows.library.library import Library
from workflows.retrieval.results import Match
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


def check_outputs(tables: Sequence[Path], clip: Path | None, join: Path | None, export: Path | None) -> None:
    if not (clip or join or export):
        remedy = Remedy("Say what to write, with {}, {} or {}.", *map(Option, ("clip", "join", "export")))
        raise InputError("No file was named.", remedy)
    if export and export.exists() and any(path.exists() and path.samefile(export) for path in tables):
        raise InputError(f"{export} is one of the tables, and would be lost. Choose another name.")


def read_matches(context: Context, tables: Sequence[Path]) -> list[Match]:
    """In the order of the tables and their rows. One error lists all of a table's rows that can't be cut."""
    matches = []
    # A search that finds nothing exports an empty table, which may stand among others.
    for file in read_files(context, tables, may_be_empty=len(tables) > 1):
        names, problems = list(dict.fromkeys(row.video for row in file.rows)), Problems(file.path)
        videos = Library(context).paths_of_names(names, file.path.resolve().parent)
        with context.decoder() as decoder:
            durations = {name: describe_media(decoder, path).duration_seconds for name, path in videos.items()}
        file.check_times(durations.get)
        for row in file.rows:
            with problems.at(row.place):
                if row.video not in videos:
                    raise GroundingError(f"there is no video {row.video}. Give its path from the table's folder.")
                matches += _matches(row, videos[row.video], durations[row.video])
        problems.raise_any()
    return matches


def _matches(row: Annotation, video: str, duration_seconds: float) -> list[Match]:
    cells = {plain_title(title): cell.strip() for title, cell in row.extra}
    words = cells.get("words", "")
    words = words[1:] if as_spreadsheet_text(words[1:]) == words else words
    score, track = row.number("score", 0.0), cells.get("track", "").lower()
    track = track if track in ("speech", "text", "name") else "picture"
    matches = []
    for start, end in row.windows:
        if start >= duration_seconds:
            raise GroundingError(
                f"it starts at {format_clock(start)}, and {video} lasts {format_clock(duration_seconds)}"
            )
        moment = Moment(max(0.0, start), min(end, duration_seconds), score, track, words or None)
        rank = round(row.number("rank", 1))
        matches.append(Match(video=video, moment=moment, query=row.query, rank=rank, duration_seconds=duration_seconds))
    return matches
