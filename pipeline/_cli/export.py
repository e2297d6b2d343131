"""`pipeline export`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pipeline._cli.terminal import Terminal
from pipeline._cli.train import Features

if TYPE_CHECKING:
    from pipeline import Workspace


def export(
    terminal: Terminal,
    opened: "Workspace",
    destination: Annotated[
        Path, Argument(metavar="FILE_OR_DIR", help="A new .h5 or .hdf5 file, or a new folder for .npz files.")
    ],
    features: Features = None,
    clips: Annotated[int | None, Option(metavar="N", help="Pool each video to this many rows.")] = None,
    stride: Annotated[float | None, Option(metavar="SECONDS", help="Pool to one row for each such time.")] = None,
    key: Annotated[
        str | None, Option(metavar="NAME", help="The array's name in each video's HDF5 group or .npz file.")
    ] = None,
    fast: Annotated[bool, Option("--fast", help="Also take features that were extracted with --fast.")] = False,
) -> None:
    """Write a feature set for other programs, under the videos' names."""
    result = opened.export_features(destination, features=features, clips=clips, stride=stride, key=key, fast=fast)
    for failure in result.failed:
        terminal.say(f"Failed: {failure}")
    terminal.line(f"{result.exported:,} exported, {len(result.failed):,} failed, to {result.path}.")
    terminal.finish(asdict(result), failed=bool(result.failed))
