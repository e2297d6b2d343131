"""`pipeline search`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from pipeline._cli import options
from pipeline._cli.queries import is_unanswered, model_fields, read_queries, show
from pipeline._cli.terminal import Terminal
from workflows.workspace.progress import counted

if TYPE_CHECKING:
    from pipeline import SearchResult, Workspace

_MOST_LEFT_OUT_SHOWN = 10


def search(
    terminal: Terminal,
    query: Annotated[str | None, Argument(metavar="QUERY", help="A sentence, in quotes.")] = None,
    queries_file: options.Queries = None,
    videos: options.Videos = None,
    outputs: dict[str, Any] = options.OUTPUTS,
    asked: dict[str, Any] = options.SEARCH,
    opened: "Workspace" = options.COMPUTE,
) -> None:
    """Find a moment in any of the workspace's videos, or --videos."""
    from pipeline._output.files import OutputFiles

    OutputFiles(**outputs)  # A wrong name is refused before the work.
    texts = list(dict.fromkeys(read_queries([] if query is None else [query], queries_file, asked["image"], terminal)))
    shown: list[dict[str, Any]] = []

    def show_result(result: "SearchResult") -> None:
        if not shown:
            _show_coverage(terminal, result)
        shown.append(show(terminal, result, with_videos=True))

    asked = asked | {"videos": videos or None, "on_result": show_result}
    results = opened.search(texts, **asked) if texts else [opened.search(**asked)]
    files, first = opened.save(results, **outputs), results[0]
    summary = shown[0] | ({"results": shown} if queries_file else {}) | model_fields(first)
    summary |= {"covered": first.covered, "left_out": list(map(asdict, first.left_out)), "files": files}
    summary |= {"unsearched_sound": first.unsearched_sound}
    terminal.finish(
        summary | {"failed": list(map(asdict, first.failed))},
        failed=bool(first.failed) or any(map(is_unanswered, results)),
    )


def _show_coverage(terminal: Terminal, result: "SearchResult") -> None:
    for failure in result.left_out[:_MOST_LEFT_OUT_SHOWN]:
        terminal.say(f"Not searched: {failure}")
    if len(result.left_out) > _MOST_LEFT_OUT_SHOWN:
        terminal.say(f"And {len(result.left_out) - _MOST_LEFT_OUT_SHOWN:,} more, which --json lists.")
    left_out = f" ({len(result.left_out):,} left out)" if result.left_out else ""
    terminal.line(f"{counted(result.covered, 'video')}{left_out}, searched by {result.model}")
