"""The commands that train a model and measure it."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal, running
from workflows.workspace.progress import counted

if TYPE_CHECKING:
    from workflows.runs.checkpoints import RunMetadata

_HEADLINE_METRICS = ("mIoU", "R1@0.3", "R1@0.5", "R1@0.7", "R5@0.5")


class Ties(StrEnum):
    hit = "hit"
    miss = "miss"


def train(
    annotations: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="Labels; by default the last ones, or annotations.* beside the videos. Repeatable."
        ),
    ] = None,
    val: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Labels to validate on; by default some videos are held out.")
    ] = None,
    features: options.Features = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="guided, msat or ablr; by default guided where it can be, else msat.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", help="See `pipeline presets`; or a TOML file.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting, or all in a TOML file. Repeatable."),
    ] = None,
    glove: Annotated[
        str | None, Option(metavar="FILE|none", help="GloVe as text or zip; none learns word vectors from the labels.")
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="The most passes over the labels.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The seed of everything random.")] = None,
    run: Annotated[str | None, Option(metavar="NAME", help="The run's name; by default made from its inputs.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run of that name, from the start.")] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log for TensorBoard (an extra).")] = False,
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Train a model on annotations, or resume one."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (context, terminal):
        from pipeline._output.runs import draw_learning_curves, verdict
        from workflows.maintenance.status import run_status
        from workflows.runs.settings import parse_changes
        from workflows.training import stage
        from workflows.training.plan import TrainingRequest

        flags = {
            key: value for key, value in {"glove": glove, "epochs": epochs, "seed": seed}.items() if value is not None
        }
        settings = parse_changes(changes or []) | flags
        request = TrainingRequest(
            annotations or [], val or [], features, model, preset, settings, run, overwrite, tensorboard
        )
        if (trained := stage.train(context, request)) is None:
            return
        metadata = trained.run.metadata
        if trained.was_finished:
            terminal.say(f"{metadata.name} is already trained on these labels with these settings.")
        draw_learning_curves(trained.run)
        _show_validation(terminal, metadata)
        terminal.line(verdict(metadata))
        terminal.line(f"Run {metadata.name}: {trained.run.path}")
        terminal.finish({"run": metadata.name, **run_status(trained.run), "cached": trained.was_finished})


def _show_validation(terminal: Terminal, metadata: "RunMetadata") -> None:
    from pipeline._output.runs import BASELINE_NAMES

    if metadata.validation:
        terminal.line(f"Validation on {counted(metadata.validation_pairs, 'pair')}, in percent:")
        rows = {metadata.name: metadata.validation} | {
            n: metadata.baselines[k] for k, n in BASELINE_NAMES.items() if k in metadata.baselines
        }
        cells = ([name, *(f"{scores[metric]:.1f}" for metric in _HEADLINE_METRICS)] for name, scores in rows.items())
        terminal.table(["", *_HEADLINE_METRICS], cells, "<" + ">" * len(_HEADLINE_METRICS))


def evaluate(
    annotations: Annotated[list[Path], Option(metavar="FILE", help="The labels to measure against. Repeatable.")],
    run: options.Run = None,
    zero_shot: options.ZeroShot = False,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Score these predictions in place of a model's.")
    ] = None,
    features: options.Features = None,
    ties: Annotated[
        Ties | None,
        Option(
            metavar="hit|miss",
            help="How an IoU exactly at a threshold counts; by default as the run's preset says, else hit.",
        ),
    ] = None,
    train_annotations: Annotated[
        Path | None, Option(metavar="FILE", help="Labels that the best fixed span is taken from; by default the run's.")
    ] = None,
    shuffle_queries: Annotated[
        bool, Option("--shuffle-queries", help="Give each pair another's query, to see how much the words matter.")
    ] = False,
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Leave out videos without features, which otherwise count as misses.")
    ] = False,
    write_predictions: Annotated[Path | None, Option(metavar="FILE", help="Write the answers as JSON Lines.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report with the worst misses.")] = None,
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Score a run, zero-shot or predictions against annotations."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (context, terminal):
        from grounding.annotations.predictions import read_predictions
        from pipeline._output.destinations import check_destination, check_replaceable
        from pipeline._output.report import write_report
        from workflows import evaluate as evaluation
        from workflows.workspace.errors import InputError

        if report:
            check_destination(report, (".html", ".htm"), "a report")
        inputs = [path.resolve() for path in (*annotations, predictions, train_annotations) if path]
        if write_predictions and write_predictions.resolve() in inputs:
            raise InputError(f"--write-predictions would replace {write_predictions}, which is an input.")
        if write_predictions:
            check_replaceable(write_predictions, read_predictions, "a predictions file")
        rule: Any = ties.value if ties else None
        request = evaluation.EvaluationRequest(
            annotations, run, zero_shot, predictions, features, rule, train_annotations, shuffle_queries, skip_missing
        )
        result = evaluation.evaluate(context, request)
        _show_evaluation(terminal, result.summary)
        if write_predictions:
            result.write_predictions(write_predictions)
            terminal.say(f"Wrote {write_predictions}")
        if report:
            write_report(result, report)
            terminal.say(f"Wrote {report}")
        terminal.finish(result.summary, failed=bool(result.missing_videos) and not skip_missing)


def _show_evaluation(terminal: Terminal, summary: dict[str, Any]) -> None:
    from pipeline._output.report import caption, footnotes, length_table, metrics_table

    terminal.line(caption(summary))
    for header, *rows in (metrics_table(summary), length_table(summary)):
        terminal.line()
        terminal.table(header, rows, "<" + ">" * (len(header) - 1))
    terminal.line()
    for note in footnotes(summary):
        terminal.line(note)


def presets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Show this preset's settings.")] = None,
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """List the presets, or every setting of one."""
    with running(workspace, json, debug) as (_, terminal):
        from workflows.runs.settings import describe_preset, preset_names, read_preset

        if name is None:
            described = {preset: read_preset(preset).get("description", "") for preset in preset_names()}
            terminal.table(["name", "description"], described.items(), "<<")
            terminal.finish({"presets": described})
            return
        settings = describe_preset(name)
        if "model" not in settings:
            terminal.say(f"{name} names no model, so training chooses one, and the settings that are not listed here.")
        rows = ([key, value, meaning or ""] for key, (value, meaning) in settings.items() if key != "model")
        terminal.table(["setting", "value", "meaning"], rows, "<<<")
        terminal.finish({"settings": {key: value for key, (value, _) in settings.items()}})
