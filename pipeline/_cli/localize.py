"""`pipeline localize`."""

import os
import shlex
from typing import Annotated, Any

from typer import Argument

from grounding.timecodes import format_clock
from pipeline._cli import options
from pipeline._cli.queries import is_unanswered, model_fields, read_queries, show
from pipeline._cli.terminal import running
from workflows.workspace.errors import InputError


def localize(
    video: Annotated[str, Argument(metavar="VIDEO", help="A video file, or a video's id in imported features.")],
    queries: Annotated[list[str] | None, Argument(metavar="QUERY...", help="Sentences, each in quotes.")] = None,
    queries_file: options.Queries = None,
    run: options.Run = None,
    zero_shot: options.ZeroShot = False,
    image: options.Image = None,
    by: options.By = None,
    top: options.Top = None,
    every: options.All = False,
    min_score: options.MinScore = None,
    from_: options.From = None,
    to: options.To = None,
    vlm: options.Vlm = None,
    vlm_model: options.VlmModel = None,
    vlm_frames: options.VlmFrames = None,
    speech_model: options.SpeechModel = None,
    language: options.Language = None,
    frame_rate: options.FrameRate = None,
    clip: options.Clip = None,
    plot: options.Plot = None,
    export: options.Export = None,
    join: options.Join = None,
    pad: options.Pad = 0.0,
    copy: options.Copy = False,
    nearest: options.Nearest = False,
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
        outputs = OutputFiles(clip, plot, export, join, pad, copy, nearest)
        asked: dict[str, Any] = {"top": top, "all": every, "min_score": min_score, "from_": from_, "to": to}
        asked |= {
            "run": run,
            "zero_shot": zero_shot,
            "by": by,
            "vlm": vlm,
            "vlm_model": vlm_model,
            "vlm_frames": vlm_frames,
        }
        asked |= {"speech_model": speech_model, "language": language, "frame_rate": frame_rate}
        texts = read_queries(queries or [], queries_file, image, terminal)
        results = opened.localize(video, texts, **asked) if texts else [opened.localize(video, image=image, **asked)]
        files, first = outputs.write(opened._context, results), results[0]
        terminal.line(f"{video} ({format_clock(first.duration_seconds)}), answered by {first.model}")
        shown = [
            show(terminal, result, with_videos=False)
            | ({"word_attention": result.word_attention} if result.word_attention else {})
            for result in results
        ]
        summary = {"video": video, "duration": first.duration_seconds, **model_fields(first), "results": shown}
        terminal.finish(summary | {"files": files}, failed=any(map(is_unanswered, results)))
