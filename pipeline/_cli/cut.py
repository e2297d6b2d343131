"""`pipeline cut`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline._cli import options
from pipeline._cli.terminal import running
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted


def cut(
    tables: Annotated[list[Path], Argument(metavar="TABLE...", help="Exported tables, or any annotation files.")],
    clip: Annotated[
        Path | None, Option(metavar="FILE", help="Cut each moment out, to numbered video files or into a folder.")
    ] = None,
    join: options.Join = None,
    export: options.Export = None,
    pad: options.Pad = 0.0,
    copy: options.Copy = False,
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Turn the moments in tables into clips, one video or a timeline."""
    with running(workspace, json, debug) as (opened, terminal):
        from pipeline._output.files import OutputFiles
        from pipeline._output.tables import read_matches

        if not (clip or join or export):
            raise InputError("Say what to write, with --clip, --join or --export.")
        if export and export.exists() and any(table.exists() and export.samefile(table) for table in tables):
            raise InputError(f"{export} is one of the tables, and would be lost. Choose another name.")
        outputs = OutputFiles(clip=clip, export=export, join=join, pad=pad, copy=copy)
        matches = read_matches(opened._context, tables)
        files, videos = outputs.write(opened._context, matches), len({match.video for match in matches})
        terminal.line(f"{counted(len(matches), 'moment')} from {counted(videos, 'video')}")
        terminal.finish({"moments": len(matches), "videos": videos, "files": files})
