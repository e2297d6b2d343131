"""`pipeline train`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal
from pipeline._wording import as_command
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted

if TYPE_CHECKING:
    from pipeline import Workspace
    from pipeline._results import Run

_HEADLINE_METRICS = ("mIoU", "R1@0.3", "R1@0.5", "R1@0.7", "R5@0.5")

Features = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="An import's or a backbone's name, or a feature set's id. Repeat it to join sets."),
]


def train(
    terminal: Terminal,
    annotations: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="Labels; by default the last ones, or annotations.* beside the videos. Repeatable."
        ),
    ] = None,
    val: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Labels to validate on; by default some videos are held out.")
    ] = None,
    features: Features = None,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="guided, msat, ablr or a plug-in; by default guided or msat."),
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
    seeds: Annotated[
        str | None, Option(metavar="N,N,...", help="Train once with each seed, as NAME-seed1 and so on.")
    ] = None,
    init: Annotated[
        str | None, Option(metavar="NAME_OR_PATH", help="Fine-tune: start from this run's weights and settings.")
    ] = None,
    run: Annotated[str | None, Option(metavar="NAME", help="The run's name; by default made from its inputs.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run of that name, from the start.")] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log for TensorBoard (an extra).")] = False,
    opened: "Workspace" = options.COMPUTE,
) -> None:
    """Train a model on annotations, or resume one."""
    from pipeline._output.runs import verdict
    from workflows.runs.settings import parse_changes

    what: dict[str, Any] = {"val": val or None, "features": features, "model": model, "preset": preset}
    how: dict[str, Any] = {"set": parse_changes(changes or []), "glove": glove, "epochs": epochs, "seed": seed}
    how |= {"init": init, "run": run, "overwrite": overwrite, "tensorboard": tensorboard}
    if seeds is not None:
        if runs := opened.train(annotations or None, seeds=_numbers(seeds), **what, **how):
            for each in runs:
                _show(terminal, each)
            names = run or " ".join(each.name for each in runs)
            terminal.line(f"Next: `pipeline compare {names} --annotations FILE`.")
            terminal.finish({"runs": [{"run": each.name, **asdict(each)} for each in runs]})
    elif trained := opened.train(annotations or None, **what, **how):
        _show(terminal, trained)
        terminal.line(verdict(trained.name, trained.shortcoming, as_command))
        naming = f" --run {trained.name}" if trained.shortcoming else ""
        terminal.line(f'Next: `pipeline localize VIDEO "a sentence"{naming}`.')
        terminal.finish({"run": trained.name, **asdict(trained)})


def _numbers(seeds: str) -> list[int]:
    try:
        return [int(seed) for seed in seeds.replace(",", " ").split()]
    except ValueError as error:
        raise InputError(f"Seeds are whole numbers with commas between, such as 1,2,3, not {seeds!r}.") from error


def _show(terminal: Terminal, trained: "Run") -> None:
    from pipeline._output.runs import BASELINE_NAMES

    if trained.cached:
        terminal.say(f"{trained.name} is already trained on these labels with these settings.")
    if trained.validation:
        terminal.line(f"Validation on {counted(trained.validation_pairs, 'pair')}, in percent:")
        rows = {trained.name: trained.validation}
        rows |= {name: trained.baselines[key] for key, name in BASELINE_NAMES.items() if key in trained.baselines}
        cells = ([name, *(f"{scores[metric]:.1f}" for metric in _HEADLINE_METRICS)] for name, scores in rows.items())
        terminal.table(["", *_HEADLINE_METRICS], cells, "<" + ">" * len(_HEADLINE_METRICS))
    terminal.line(f"Run {trained.name}: {trained.checkpoint}")
