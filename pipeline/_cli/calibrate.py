"""`pipeline calibrate`."""

from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal

if TYPE_CHECKING:
    from pipeline import Workspace

_HEADER = ["Labels", "Constants", "mIoU", "Right", "Mean score", "Found", "Found if absent", "Own video first"]


def calibrate(
    terminal: Terminal,
    annotations: Annotated[list[Path], Option(metavar="FILE", help="Labels of one kind of footage. Repeatable.")],
    features: options.Features = None,
    afresh: Annotated[
        bool, Option("--afresh", help="Start from unfitted constants, and not from the shipped ones.")
    ] = False,
    opened: "Workspace" = options.COMPUTE,
) -> None:
    """Fit zero-shot's constants to labels, for this workspace and backbone."""
    result = opened.calibrate(annotations, features=features, afresh=afresh)
    rows = [
        [name, which, *(f"{value:.1f}" for value in astuple(figures[name]))]
        for name in result.after
        for which, figures in (("before", result.before), ("fitted", result.after))
    ]
    terminal.table(_HEADER, rows, "<<>>>>>>")
    terminal.line("\nIn percent. Fitted figures are cross-validated by video. Right is an IoU over 0.5.")
    terminal.say(f"Wrote {result.path}. This workspace's {result.model} uses it until it is deleted.")
    terminal.finish(asdict(result))
