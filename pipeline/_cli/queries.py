"""`pipeline localize` and `search`: reading queries, and showing their moments."""

import os
import shlex
from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Any

import pipeline
from extractors.errors import Option, Remedy
from grounding.timecodes import format_clock
from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import argument, option
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
_QUOTES = ('"', "“", "”")
_MOST_LEFT_OUT_SHOWN = 10
QUERIES_FILE = option(Path, "FILE", "A text file with a query on each line.", flag="--queries")


@command(
    video=argument(str, "VIDEO", "A video file, or a video's id in imported features."),
    queries=argument(list[str], "QUERY...", "Sentences, each in quotes.", None),
    file=QUERIES_FILE,
    **options.SPEECH,
    frame_rate=options.FRAME_RATE,
    **options.COMPUTE,
    **options.SEARCH,
    **options.OUTPUTS,
)
def localize(
    terminal: Terminal,
    opened: "pipeline.Workspace",
    video: str,
    queries: list[str] | None,
    file: Path | None,
    **keywords: Any,
) -> None:
    """Find the moments of one video that sentences describe."""
    # Unlike Path's own test, this one is not upset by a query that is too long for a name.
    if queries and os.path.isfile(queries[-1]) and " " in video and not os.path.exists(video):  # noqa: PTH110, PTH113
        raise InputError(f"The video comes first: {shlex.join(['pipeline', 'localize', queries[-1], video])}")
    outputs = _checked_outputs(keywords)
    texts = read_queries(queries or [], file, _is_by_example(keywords, queries, file), terminal)
    results = opened.localize(video, texts, **keywords) if texts else [opened.localize(video, **keywords)]
    files, first = opened.save(results, **outputs), results[0]
    terminal.line(f"{video} ({format_clock(first.duration_seconds)}), answered by {first.model}")
    shown = [
        _show(terminal, result, with_videos=False)
        | ({"word_attention": result.word_attention} if result.word_attention else {})
        for result in results
    ]
    summary = {"video": video, "duration": first.duration_seconds, **_model_fields(first), "results": shown}
    terminal.finish(summary | {"files": files}, failed=any(map(_is_unanswered, results)))


@command(
    query=argument(str, "QUERY", "A sentence, in quotes.", None),
    file=QUERIES_FILE,
    videos=options.VIDEOS,
    **options.FILTER,
    **options.COMPUTE,
    **options.SEARCH,
    **options.OUTPUTS,
)
def search(
    terminal: Terminal, opened: "pipeline.Workspace", query: str | None, file: Path | None, **keywords: Any
) -> None:
    """Find a moment in any of the workspace's videos, or --videos."""
    outputs = _checked_outputs(keywords)
    typed = [] if query is None else [query]
    texts = list(dict.fromkeys(read_queries(typed, file, _is_by_example(keywords, typed, file), terminal)))
    shown: list[dict[str, Any]] = []

    def show_result(result: "pipeline.SearchResult") -> None:
        if not shown:
            terminal.list_failures("Not searched", result.left_out, _MOST_LEFT_OUT_SHOWN)
            left_out = f" ({len(result.left_out):,} left out)" if result.left_out else ""
            terminal.line(f"{counted(result.covered, 'video')}{left_out}, searched by {result.model}")
        shown.append(_show(terminal, result, with_videos=True))

    keywords["on_result"] = show_result
    results = opened.search(texts, **keywords) if texts else [opened.search(**keywords)]
    files, first = opened.save(results, **outputs), results[0]
    summary = shown[0] | ({"results": shown} if file else {}) | _model_fields(first)
    summary |= {"covered": first.covered, "left_out": list(map(asdict, first.left_out)), "files": files}
    summary |= {"unsearched_sound": first.unsearched_sound, "failed": list(map(asdict, first.failed))}
    terminal.finish(summary, failed=bool(first.failed) or any(map(_is_unanswered, results)))


def _checked_outputs(keywords: dict[str, Any]) -> dict[str, Any]:
    """Take the files to write out of `keywords`, and refuse a wrong name before the work."""
    from pipeline._output.files import OutputFiles

    OutputFiles(**(outputs := options.take(keywords, options.OUTPUTS)))
    return outputs


def _is_by_example(keywords: dict[str, Any], typed: list[str] | None, file: Path | None) -> bool:
    return bool(keywords["image"] or (keywords["like"] and not (typed or file)))


def read_queries(typed: list[str], file: Path | None, by_example: bool, terminal: Terminal) -> list[str]:
    """The sentences, of which there are none beside an image."""
    from grounding.annotations.annotation import Problems
    from grounding.annotations.document import InputFile
    from grounding.queries import clean_query

    if by_example:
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


def _show(terminal: Terminal, result: "pipeline.Result | pipeline.SearchResult", with_videos: bool) -> dict[str, Any]:
    """Print a query's moments, and return them as `--json` gives them."""
    from grounding.annotations.predictions import moment_fields

    has_quotes = result.query.startswith(_QUOTES) or result.query.endswith(_QUOTES)
    terminal.line(f"\n{result.query}" if has_quotes else f'\n"{result.query}"')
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
        fits = "yours" if moment.labelled else "no" if moment.fits is False else "yes" if moment.fits else ""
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


def _is_unanswered(result: "pipeline.Result | pipeline.SearchResult") -> bool:
    """Whether the model could not read the query. That nothing fits is an answer."""
    return not result.matches and result.found is None and bool(result.note)


def _model_fields(result: "pipeline.Result | pipeline.SearchResult") -> dict[str, Any]:
    return {
        "model": result.model,
        "share_seen": result.share_seen,
        "passed_over": [{"run": run, "reason": reason} for run, reason in result.passed_over],
    }
