"""What a finished run has to show for itself."""

from contextlib import suppress

from extractors.errors import Option, Remedy, Wording, worded
from workflows.runs.checkpoints import StoredRun
from workflows.training.metrics_log import read_records

BASELINE_NAMES = {"zero_shot": "zero-shot", "fixed_span": "best fixed span", "whole_video": "whole video"}
CURVES_FILE = "curves.png"


def verdict(name: str, shortcoming: str | None, wording: Wording) -> str:
    if shortcoming is None:
        return "It beat every baseline on validation, so it answers from now on."
    text = "More labelled videos may help (five give it a validation). Until then it answers only with {}."
    return worded(f"It {shortcoming}.", Remedy(text, Option("run", name)), wording)


def draw_learning_curves(run: StoredRun) -> None:
    path = run.path.with_name(CURVES_FILE)
    if path.exists() and path.stat().st_mtime >= run.path.stat().st_mtime:
        return
    from pipeline._output.plots import plot_learning_curves

    baselines = {BASELINE_NAMES[name]: scores["mIoU"] for name, scores in run.metadata.baselines.items()}
    with suppress(FileNotFoundError):  # A checkpoint that was copied in has no records.
        plot_learning_curves(read_records(run.path.parent), path, baselines)
