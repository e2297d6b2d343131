"""`pipeline search`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from pipeline._cli import options
from pipeline._cli.queries import is_unanswered, model_fields, read_queries, show
from pipeline._cli.terminal import Terminal, running
from workflows.workspace.progress import counted

if TYPE_CHECKING:
    from pipeline import SearchResult

_MOST_LEFT_OUT_SHOWN = 10


def search(
    query: Annotated[str | None, Argument(metavar="QUERY", help="A sentence, in quotes.")] = None,
    queries_file: options.Queries = None,
    videos: options.Videos = None,
    run: options.Run = None,
    zero_shot: options.ZeroShot = False,
    features: options.Features = None,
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
    """Find a moment in any of the workspace's videos, or --videos."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (opened, terminal):
        from pipeline._output.files import OutputFiles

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
        asked |= {"videos": videos or None, "features": features}
        texts = list(dict.fromkeys(read_queries([] if query is None else [query], queries_file, image, terminal)))
        shown: list[dict[str, Any]] = []

        def show_result(result: "SearchResult") -> None:
            if not shown:
                _show_coverage(terminal, result)
            shown.append(show(terminal, result, with_videos=True))

        asked["on_result"] = show_result
        results = opened.search(texts, **asked) if texts else [opened.search(image=image, **asked)]
        files, first = outputs.write(opened._context, results), results[0]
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
