"""What `localize` and `search` share: reading queries, and showing their moments."""

from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from extractors.errors import Option, Remedy
from grounding.timecodes import format_clock
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import InputError

if TYPE_CHECKING:
    from pipeline import Result, SearchResult

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")


def read_queries(typed: list[str], file: Path | None, image: Path | None, terminal: Terminal) -> list[str]:
    """The sentences, of which there are none beside an image."""
    from grounding.annotations.annotation import Problems
    from grounding.annotations.document import InputFile
    from grounding.queries import clean_query

    if image:
        if typed or file:
            raise InputError("Give either a sentence or --image.")
        return []
    for picture in (query for query in typed if query.lower().endswith(_IMAGE_SUFFIXES)):
        terminal.warn(
            f"{picture} is read as words.", Remedy("To look for the picture, say {}.", Option("image", picture))
        )
    queries = list(typed)
    if file:
        if (document := InputFile.load(file)).text is None:
            raise InputError(f"{file} is not a text file. --queries takes a query on each line.")
        for note in document.notes:
            terminal.say(note)
        problems = Problems(file)
        for number, line in enumerate(document.text.split("\n"), 1):
            with problems.at(f"line {number}"):
                queries += [clean_query(line)] if line.strip() else []
        problems.raise_any()
    if not queries:
        raise InputError(
            f"{file} holds no query." if file else 'Say what to look for, such as "a woman slices a kiwi".'
        )
    return queries


def show(terminal: Terminal, result: "Result | SearchResult", with_videos: bool) -> dict[str, Any]:
    """Print a query's moments, and return them as `--json` gives them."""
    from grounding.annotations.predictions import moment_fields

    terminal.line(f'\n"{result.query}"')
    if result.note:
        terminal.say(result.note)
    if result.found is False:
        terminal.line("Nothing fits well. These are the nearest moments:" if result.matches else "Nothing fits.")
    rows, moments = [], []
    for match in result.matches:
        moment, video = match.moment, Path(match.video)
        times = [format_clock(moment.start_seconds), format_clock(moment.end_seconds)]
        shown = video.relative_to(Path.cwd()) if video.is_relative_to(Path.cwd()) else match.video
        words = " ".join((moment.words or "").split())
        fits = "no" if moment.fits is False else "yes" if moment.fits else ""
        rows.append([match.rank, *times, f"{moment.score:.2f}", fits, shown, moment.track, words])
        moments.append(({"video": match.video} if with_videos else {}) | moment_fields(moment))
    if rows:
        # What matched is only worth its columns when it isn't always the picture.
        has_words = any(match.moment.words for match in result.matches)
        can_tell = any(match.moment.fits is not None for match in result.matches)
        columns = [True] * 4 + [can_tell, with_videos, has_words, has_words]
        header = list(compress(["#", "start", "end", "score", "fits", "video", "in", "words"], columns))
        cells = [list(compress(row, columns)) for row in rows]
        terminal.table(header, cells, "".join(compress(">>>><<<<", columns)))
    return {"query": result.query, "found": result.found, "moments": moments, "note": result.note}


def is_unanswered(result: "Result | SearchResult") -> bool:
    """Whether the model could not read the query. That nothing fits is an answer."""
    return not result.matches and result.found is None


def model_fields(result: "Result | SearchResult") -> dict[str, Any]:
    return {
        "model": result.model,
        "share_seen": result.share_seen,
        "passed_over": [{"run": run, "reason": reason} for run, reason in result.passed_over],
    }
