"""`pipeline compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pipeline._cli import options
from pipeline._cli.evaluate import Labels, SkipMissing, TiesOption
from pipeline._cli.terminal import Terminal

if TYPE_CHECKING:
    from pipeline import Workspace


def compare(
    terminal: Terminal,
    runs: Annotated[
        list[str], Argument(metavar="RUN...", help="Runs or checkpoints. A name that was given --seeds means them all.")
    ],
    annotations: Labels,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="A metric of evaluate; by default three. Repeatable.")
    ] = None,
    ties: TiesOption = None,
    skip_missing: SkipMissing = False,
    report: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Write the tables as Markdown (.md) or LaTeX (.tex). Repeatable."),
    ] = None,
    opened: "Workspace" = options.COMPUTE,
) -> None:
    """Compare runs with each other, zero-shot and the blind baselines."""
    from pipeline._output.comparison import caption, tables

    how: dict[str, Any] = {"metric": metric, "ties": ties and ties.value, "skip_missing": skip_missing}
    result = opened.compare(runs, annotations=annotations, report=report or None, **how)
    terminal.line(caption(result))
    for header, *rows in tables(result):
        terminal.line()
        terminal.table(header, rows, "<" + ">" * (len(header) - 1))
    for path in report or ():
        terminal.say(f"Wrote {path}")
    terminal.finish(asdict(result), failed=bool(result.missing_videos) and not skip_missing)
