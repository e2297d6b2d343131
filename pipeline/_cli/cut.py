"""`pipeline cut`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal
from workflows.workspace.progress import counted

if TYPE_CHECKING:
    from pipeline import Workspace


def cut(
    terminal: Terminal,
    opened: "Workspace",
    tables: Annotated[list[Path], Argument(metavar="TABLE...", help="Exported tables, or any annotation files.")],
    clip: Annotated[
        Path | None, Option(metavar="FILE", help="Cut each moment out, to numbered video files or into a folder.")
    ] = None,
    join: options.Join = None,
    export: options.Export = None,
    pad: options.Pad = 0.0,
    copy: options.Copy = False,
) -> None:
    """Turn the moments in tables into clips, one video or a timeline."""
    done = opened.cut(tables, clip=clip, join=join, export=export, pad=pad, copy=copy)
    terminal.line(f"{counted(done.moments, 'moment')} from {counted(done.videos, 'video')}")
    terminal.finish(asdict(done))
