"""What a finished run has to show for itself."""

from contextlib import suppress

from workflows.runs.checkpoints import Run, RunMetadata
from workflows.training.metrics_log import read_records

BASELINE_NAMES = {"zero_shot": "zero-shot", "fixed_span": "best fixed span", "whole_video": "whole video"}
CURVES_FILE = "curves.png"


def verdict(metadata: RunMetadata) -> str:
    if metadata.validation is None:
        return "Nothing was validated, so how good this model is, is unknown. Label five videos or more, or give --val."
    if not (metadata.beats("fixed_span") and metadata.beats("whole_video")):
        outcome = "It did not beat answers that never look at the video. It needs more labels."
    elif metadata.beats("zero_shot") is False:
        outcome = "It did not beat zero-shot. More labels may help."
    else:
        outcome = f"It beat {'zero-shot and ' if metadata.beats('zero_shot') else ''}the answers that never look at the video."
    return outcome + (
        f" Zero-shot goes on answering unless you say --run {metadata.name}." if metadata.lost_to_zero_shot else ""
    )


def draw_learning_curves(run: Run) -> None:
    path = run.path.with_name(CURVES_FILE)
    if path.exists() and path.stat().st_mtime >= run.path.stat().st_mtime:
        return
    from pipeline._output.plots import plot_learning_curves

    baselines = {BASELINE_NAMES[name]: scores["mIoU"] for name, scores in run.metadata.baselines.items()}
    with suppress(FileNotFoundError):  # A checkpoint that was copied in has no records.
        plot_learning_curves(read_records(run.path.parent), path, baselines)
