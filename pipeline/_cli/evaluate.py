"""`pipeline evaluate`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import running
from pipeline._cli.train import Features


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
    annotations: Labels,
    run: options.Run = None,
    zero_shot: options.ZeroShot = False,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Score these predictions in place of a model's.")
    ] = None,
    features: Features = None,
    by: options.By = None,
    vlm: options.Vlm = None,
    vlm_model: options.VlmModel = None,
    vlm_frames: options.VlmFrames = None,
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
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Score a run, zero-shot or predictions against annotations."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (opened, terminal):
        from pipeline._output.report import caption, footnotes, length_table, metrics_table

        who: dict[str, Any] = {"run": run, "zero_shot": zero_shot, "predictions": predictions, "features": features}
        who |= {"by": by, "vlm": vlm, "vlm_model": vlm_model, "vlm_frames": vlm_frames}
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
