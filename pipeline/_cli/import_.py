"""`pipeline import`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal

if TYPE_CHECKING:
    from pipeline import Workspace


def import_(
    terminal: Terminal,
    opened: "Workspace",
    source: Annotated[
        Path, Argument(metavar="FILE_OR_DIR", help="An HDF5 or .pt file, or a folder of .npy, .npz or .pt.")
    ],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="What --features will call them; by default the file's name.")
    ] = None,
    stride: options.Stride = None,
    recipe: Annotated[
        str | None,
        Option(metavar="FILE_OR_NAME", help="Only if they are exactly this backbone's or recipe's features."),
    ] = None,
) -> None:
    """Bring in features that were extracted elsewhere."""
    result = opened.import_features(source, name=name, stride=stride, recipe=recipe)
    for failure in result.failed:
        terminal.say(f"Failed: {failure}")
    terminal.line(
        f"{result.imported:,} imported, {result.cached:,} cached, {len(result.failed):,} failed, as {result.name}."
    )
    terminal.finish(asdict(result), failed=bool(result.failed))
