"""`pipeline localize`."""

import os
import shlex
from typing import Annotated

from typer import Argument

from grounding.timecodes import format_clock
from pipeline._cli import options
from pipeline._cli.queries import model_fields, read_queries, show
from pipeline._cli.terminal import running
from workflows.workspace.errors import InputError


def localize(
    video: Annotated[str, Argument(metavar="VIDEO", help="A video file, or a video's id in imported features.")],
    queries: Annotated[list[str] | None, Argument(metavar="QUERY...", help="Sentences, each in quotes.")] = None,
    queries_file: options.Queries = None,
    run: options.Run = None,
    zero_shot: options.ZeroShot = False,
    top: options.Top = 5,
    frame_rate: options.FrameRate = None,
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
    """Find the moments of one video that sentences describe."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (opened, terminal):
        from pipeline._output.files import OutputFiles

        # Unlike Path's own test, this one is not upset by a query that is too long for a name.
        if queries and os.path.isfile(queries[-1]) and " " in video and not os.path.exists(video):  # noqa: PTH110, PTH113
            raise InputError(f"The video comes first: {shlex.join(['pipeline', 'localize', queries[-1], video])}")
        outputs, texts = OutputFiles(clip, plot, export), read_queries(queries or [], queries_file, terminal)
        results = opened.localize(video, texts, top=top, run=run, zero_shot=zero_shot, frame_rate=frame_rate)
        files, first = outputs.write(opened._context, results), results[0]
        terminal.line(f"{video} ({format_clock(first.duration_seconds)}), answered by {first.model}")
        shown = [
            show(terminal, result, with_videos=False)
            | ({"word_attention": result.word_attention} if result.word_attention else {})
            for result in results
        ]
        summary = {"video": video, "duration": first.duration_seconds, **model_fields(first), "results": shown}
        terminal.finish(summary | {"files": files}, failed=not all(result.moments for result in results))
