"""`pipeline calibrate`."""

from dataclasses import asdict, astuple
from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import running

_HEADER = ["Labels", "Constants", "mIoU", "Right", "Mean score", "Found", "Found if absent", "Own video first"]


def calibrate(
    annotations: Annotated[list[Path], Option(metavar="FILE", help="Labels of one kind of footage. Repeatable.")],
    features: options.Features = None,
    afresh: Annotated[
        bool, Option("--afresh", help="Start from unfitted constants, and not from the shipped ones.")
    ] = False,
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Fit zero-shot's constants to labels, for this workspace and backbone."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (opened, terminal):
        from workflows import calibrate as stage

        with opened._running() as context:
            result = stage.calibrate(context, annotations, features, afresh)
        rows = [
            [name, which, *(f"{value:.1f}" for value in astuple(figures[name]))]
            for name in result.after
            for which, figures in (("before", result.before), ("fitted", result.after))
        ]
        terminal.table(_HEADER, rows, "<<>>>>>>")
        terminal.line("\nIn percent. Fitted figures are cross-validated by video. Right is an IoU over 0.5.")
        terminal.say(f"Wrote {result.path}. This workspace's {result.model} uses it until it is deleted.")
        terminal.finish(asdict(result))
