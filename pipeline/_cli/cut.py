"""`pipeline cut`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pipeline
from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import argument, option
from pipeline._cli.terminal import Terminal
from workflows.workspace.progress import counted


@command(
    tables=argument(list[Path], "TABLE...", "Exported tables, or any annotation files."),
    clip=option(Path, "FILE", "Cut each moment out, to numbered video files or into a folder."),
    **options.only(options.OUTPUTS, "join", "export", "pad", "copy"),
)
def cut(terminal: Terminal, opened: "pipeline.Workspace", **keywords: Any) -> None:
    """Turn the moments in tables into clips, one video or a timeline."""
    done = opened.cut(**keywords)
    terminal.line(f"{counted(done.moments, 'moment')} from {counted(done.videos, 'video')}")
    terminal.finish(asdict(done))
