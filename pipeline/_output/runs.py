"""What a finished run has to show for itself."""

from contextlib import suppress

from extractors.errors import Option, Remedy, Wording, worded
from pipeline._results import Run
from workflows.runs.checkpoints import StoredRun
from workflows.training.metrics_log import read_records
from workflows.workspace.progress import counted

BASELINE_NAMES = {"zero_shot": "zero-shot", "fixed_span": "best fixed span", "whole_video": "whole video"}
CURVES_FILE = "curves.png"


def verdict(run: Run, wording: Wording) -> str:
    """How much better it is than the best baseline, how sure that is, what would help, and whether it answers."""
    if run.lead is None:
        text = "It could not be checked, since " + (
            "that takes labels in a second video." if run.shortcoming is None else "too few videos have labels."
        )
    else:
        lead, videos = run.lead, counted(run.lead["videos"], "video")
        side = "above" if lead["points"] > 0 else "below"
        text = (
            f"On {videos} that it had not seen, its {run.metric} is {abs(lead['points']):.1f} points {side} that of"
            f" the best baseline, {BASELINE_NAMES[lead['over']]}. {_certainty(lead['interval'])}"
        )
        text += "" if lead["cross_validated"] else " The same labels chose the checkpoint, which flatters it a little."
    if run.shortcoming:
        remedy = Remedy("Until it does better, it answers only with {}.", Option("run", run.name))
        return worded(f"{text} It {run.shortcoming}.", remedy, wording)
    return f"{text} It answers {'its codes ' if run.codes else ''}from now on."


def _certainty(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "One video can't tell whether that is chance: label more."
    low, high = interval
    bounds = f"(95% interval: {low:+.1f} to {high:+.1f})"
    if low > 0:
        return f"That is unlikely to be chance {bounds}."
    if high < 0:
        return f"That is unlikely to be chance {bounds}. More labels, or other features, may help."
    return f"That could be chance {bounds}. Labels in more videos would help most."


def draw_learning_curves(run: StoredRun) -> None:
    path = run.path.with_name(CURVES_FILE)
    if path.exists() and path.stat().st_mtime >= run.path.stat().st_mtime:
        return
    from pipeline._output.plots import plot_learning_curves

    baselines = {BASELINE_NAMES[name]: scores["mIoU"] for name, scores in run.metadata.baselines.items()}
    with suppress(FileNotFoundError):  # A checkpoint that was copied in has no records.
        plot_learning_curves(read_records(run.path.parent), path, baselines)
