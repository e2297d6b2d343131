"""`pipeline evaluate`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal
from pipeline._cli.train import Features

if TYPE_CHECKING:
    from pipeline import Workspace


class Ties(StrEnum):
    hit = "hit"
    miss = "miss"


Labels = Annotated[list[Path], Option(metavar="FILE", help="The labels to measure against. Repeatable.")]
TiesOption = Annotated[
    Ties | None,
    Option(
        metavar="hit|miss",
        help="How an IoU exactly at a threshold counts; by default as the run's preset says, else hit.",
    ),
]
SkipMissing = Annotated[
    bool, Option("--skip-missing", help="Leave out videos without features, which otherwise count as misses.")
]


def evaluate(
    terminal: Terminal,
    annotations: Labels,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Score these predictions in place of a model's.")
    ] = None,
    features: Features = None,
    ties: TiesOption = None,
    train_annotations: Annotated[
        Path | None, Option(metavar="FILE", help="Labels that the best fixed span is taken from; by default the run's.")
    ] = None,
    shuffle_queries: Annotated[
        bool, Option("--shuffle-queries", help="Give each pair another's query, to see how much the words matter.")
    ] = False,
    skip_missing: SkipMissing = False,
    write_predictions: Annotated[Path | None, Option(metavar="FILE", help="Write the answers as JSON Lines.")] = None,
    write_submission: Annotated[
        Path | None, Option(metavar="FILE", help="Write the answers in QVHighlights' format. Needs no labels.")
    ] = None,
    write_scores: Annotated[Path | None, Option(metavar="FILE", help="Write each query's IoU to a .csv.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report with the worst misses.")] = None,
    asked: dict[str, Any] = options.SEARCH.only("run", "zero_shot", "by", "vlm", "vlm_model", "vlm_frames"),
    opened: "Workspace" = options.COMPUTE,
) -> None:
    """Score a run, zero-shot or predictions against annotations."""
    from pipeline._output.report import caption, footnotes, length_table, metrics_table

    who: dict[str, Any] = asked | {"predictions": predictions, "features": features}
    how: dict[str, Any] = {
        "ties": ties and ties.value,
        "shuffle_queries": shuffle_queries,
        "skip_missing": skip_missing,
    }
    files: dict[str, Any] = {"write_predictions": write_predictions, "report": report}
    files |= {"write_submission": write_submission, "write_scores": write_scores}
    result = opened.evaluate(annotations, train_annotations=train_annotations, **who, **how, **files)
    if result.metrics:
        terminal.line(caption(result))
        for header, *rows in (metrics_table(result), length_table(result)):
            terminal.line()
            terminal.table(header, rows, "<" + ">" * (len(header) - 1))
        terminal.line("\n".join(["", *footnotes(result)]))
    else:
        terminal.line(f"{result.model} answered the queries. They have no labels, so nothing is scored.")
    for path in filter(None, files.values()):
        terminal.say(f"Wrote {path}")
    terminal.finish(asdict(result), failed=bool(result.missing_videos) and not skip_missing)
