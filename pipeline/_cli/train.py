"""`pipeline train`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pipeline
from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import option, switch
from pipeline._cli.terminal import Terminal
from pipeline._output.metrics import explain_metrics
from pipeline._wording import as_command
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted

_HEADLINE_METRICS = ("mIoU", "R1@0.3", "R1@0.5", "R1@0.7", "R5@0.5")


@command(
    annotations=option(
        list[Path], "FILE", "Labels; by default the last ones, or annotations.* beside the videos. Repeatable."
    ),
    val=option(list[Path], "FILE", "Labels to validate on; by default, some of the labelled videos."),
    features=options.FEATURES,
    model=option(str, "NAME", "codes, guided, msat, ablr or a plug-in; by default it suits the labels."),
    preset=option(str, "NAME_OR_FILE", "See `pipeline presets`; or a TOML file."),
    set=option(list[str], "KEY=VALUE", "Change a setting, or all in a TOML file. Repeatable."),
    glove=option(str, "FILE|none", "GloVe as text or zip; none learns word vectors from the labels."),
    epochs=option(int, "N", "The most passes over the labels."),
    seed=option(int, "N", "The seed of everything random."),
    seeds=option(str, "N,N,...", "Train once with each seed, as NAME-seed1 and so on."),
    init=option(str, "NAME_OR_PATH", "Fine-tune: start from this run's weights and settings."),
    run=option(str, "NAME", "The run's name; by default made from its inputs."),
    overwrite=switch("Replace the run of that name, from the start."),
    tensorboard=switch("Also log for TensorBoard (an extra)."),
    **options.COMPUTE,
)
def train(terminal: Terminal, opened: "pipeline.Workspace", seeds: str | None, **keywords: Any) -> None:
    """Train a model on annotations, or resume one."""
    from pipeline._output.runs import verdict
    from workflows.runs.settings import parse_changes

    keywords["set"] = parse_changes(keywords["set"] or [])
    if seeds is not None:
        if runs := opened.train(seeds=_numbers(seeds), **keywords):
            for each in runs:
                _show(terminal, each)
            names = keywords["run"] or " ".join(each.name for each in runs)
            terminal.line(f"Next: `pipeline compare {names} --annotations FILE`.")
            terminal.finish({"runs": [{"run": each.name, **asdict(each)} for each in runs]})
    elif trained := opened.train(**keywords):
        for each in filter(None, (trained, trained.sentences)):
            _show(terminal, each)
            terminal.line(verdict(each, as_command))
        naming = f" --run {trained.name}" if trained.shortcoming else ""
        asking = f"search {shlex.quote(trained.codes[0])} --all" if trained.codes else 'localize VIDEO "a sentence"'
        terminal.line(f"Next: `pipeline {asking}{naming}`.")
        terminal.finish({"run": trained.name, **asdict(trained)})


def _numbers(seeds: str) -> list[int]:
    try:
        return [int(seed) for seed in seeds.replace(",", " ").split()]
    except ValueError as error:
        raise InputError(f"Seeds are whole numbers with commas between, such as 1,2,3, not {seeds!r}.") from error


def _show(terminal: Terminal, trained: "pipeline.Run") -> None:
    from pipeline._output.runs import BASELINE_NAMES

    if trained.cached:
        terminal.say(f"{trained.name} is already trained on these labels with these settings.")
    if trained.validation:
        how = "Cross-validation" if trained.lead and trained.lead["cross_validated"] else "Validation"
        terminal.line(f"{how} on {counted(trained.validation_pairs, 'pair')} of a video and a text, in percent:")
        rows = {trained.name: trained.validation}
        rows |= {name: trained.baselines[key] for key, name in BASELINE_NAMES.items() if key in trained.baselines}
        metrics = ["F1", *_HEADLINE_METRICS] if trained.codes else _HEADLINE_METRICS
        cells = ([name, *(f"{scores[metric]:.1f}" for metric in metrics)] for name, scores in rows.items())
        terminal.table(["", *metrics], cells, "<" + ">" * len(metrics))
        terminal.line(f"{explain_metrics(metrics)} The last two rows never look at the picture.")
    terminal.line(f"Run {trained.name}: {trained.checkpoint}")
