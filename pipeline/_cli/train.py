"""`pipeline train`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import running
from pipeline._wording import as_command
from workflows.workspace.progress import counted

_HEADLINE_METRICS = ("mIoU", "R1@0.3", "R1@0.5", "R1@0.7", "R5@0.5")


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
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (opened, terminal):
        from pipeline._output.runs import BASELINE_NAMES, verdict
        from workflows.runs.settings import parse_changes

        what: dict[str, Any] = {"val": val or None, "features": features, "model": model, "preset": preset}
        how: dict[str, Any] = {"set": parse_changes(changes or []), "glove": glove, "epochs": epochs, "seed": seed}
        trained = opened.train(
            annotations or None, run=run, overwrite=overwrite, tensorboard=tensorboard, **what, **how
        )
        if trained is None:
            return
        if trained.cached:
            terminal.say(f"{trained.name} is already trained on these labels with these settings.")
        if trained.validation:
            terminal.line(f"Validation on {counted(trained.validation_pairs, 'pair')}, in percent:")
            rows = {trained.name: trained.validation}
            rows |= {name: trained.baselines[key] for key, name in BASELINE_NAMES.items() if key in trained.baselines}
            cells = (
                [name, *(f"{scores[metric]:.1f}" for metric in _HEADLINE_METRICS)] for name, scores in rows.items()
            )
            terminal.table(["", *_HEADLINE_METRICS], cells, "<" + ">" * len(_HEADLINE_METRICS))
        terminal.line(f"Run {trained.name}: {trained.checkpoint}")
        terminal.line(verdict(trained.name, trained.shortcoming, as_command))
        naming = f" --run {trained.name}" if trained.shortcoming else ""
        terminal.line(f'Next: `pipeline localize VIDEO "a sentence"{naming}`.')
        terminal.finish({"run": trained.name, **asdict(trained)})
