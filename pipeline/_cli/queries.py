"""What `localize` and `search` share: reading queries, and showing their moments."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from grounding.timecodes import format_clock
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import InputError

if TYPE_CHECKING:
    from pipeline import Result, SearchResult


def read_queries(typed: list[str], file: Path | None, terminal: Terminal) -> list[str]:
    from grounding.annotations.annotation import Problems
    from grounding.annotations.document import Document
    from grounding.queries import clean_query

    queries = list(typed)
    if file:
        if (document := Document.load(file)).text is None:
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
        terminal.line("Nothing fits well. These are the nearest moments:")
    rows, moments = [], []
    for match in result.matches:
        moment, video = match.moment, Path(match.video)
        times = [format_clock(moment.start_seconds), format_clock(moment.end_seconds)]
        shown = video.relative_to(Path.cwd()) if video.is_relative_to(Path.cwd()) else match.video
        rows.append([match.rank, *times, f"{moment.score:.2f}", shown if with_videos else ""])
        moments.append(({"video": match.video} if with_videos else {}) | moment_fields(moment))
    if rows:
        terminal.table(["#", "start", "end", "score", "video" if with_videos else ""], rows, ">>>><")
    return {"query": result.query, "found": result.found, "moments": moments, "note": result.note}


def model_fields(result: "Result | SearchResult") -> dict[str, Any]:
    return {
        "model": result.model,
        "passed_over": [{"run": run, "reason": reason} for run, reason in result.passed_over],
    }
