"""`pipeline search`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument

from pipeline._cli import options
from pipeline._cli.queries import model_fields, read_queries, show
from pipeline._cli.terminal import running
from workflows.workspace.progress import counted

_MOST_LEFT_OUT_SHOWN = 10


def search(
    query: Annotated[str | None, Argument(metavar="QUERY", help="A sentence, in quotes.")] = None,
    queries_file: options.Queries = None,
    videos: options.Videos = None,
    run: options.Run = None,
    zero_shot: options.ZeroShot = False,
    features: options.Features = None,
    top: options.Top = 10,
    clip: options.Clip = None,
    plot: options.Plot = None,
    export: options.Export = None,
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Find a moment in any of the workspace's videos, or --videos."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (opened, terminal):
        from pipeline._output.files import OutputFiles

        outputs = OutputFiles(clip, plot, export)
        texts = list(dict.fromkeys(read_queries([] if query is None else [query], queries_file, terminal)))
        results = opened.search(texts, videos=videos or None, top=top, run=run, zero_shot=zero_shot, features=features)
        files, first = outputs.write(opened._context, results), results[0]
        for failure in first.left_out[:_MOST_LEFT_OUT_SHOWN]:
            terminal.say(f"Not searched: {failure}")
        if len(first.left_out) > _MOST_LEFT_OUT_SHOWN:
            terminal.say(f"And {len(first.left_out) - _MOST_LEFT_OUT_SHOWN:,} more, which --json lists.")
        left_out = f" ({len(first.left_out):,} left out)" if first.left_out else ""
        terminal.line(f"{counted(first.covered, 'video')}{left_out}, searched by {first.model}")
        shown = [show(terminal, result, with_videos=True) for result in results]
        summary = shown[0] | ({"results": shown} if queries_file else {}) | model_fields(first)
        summary |= {"covered": first.covered, "left_out": list(map(asdict, first.left_out)), "files": files}
        terminal.finish(
            summary | {"failed": list(map(asdict, first.failed))},
            failed=bool(first.failed) or not all(r.matches for r in results),
        )
