"""Whether a run is being scored on videos that it was trained on."""

from collections.abc import Sequence
from pathlib import Path

from extractors.storage.downloads import file_sha256
from workflows.evaluate.answers import Answered
from workflows.workspace.context import Context
from workflows.workspace.progress import counted, some_of


def trained_videos(context: Context, answered: Answered, annotations: Sequence[Path]) -> list[str]:
    """Their names, with a warning. For a checkpoint that doesn't record its videos there is at most the warning."""
    if (run := answered.run) is None:
        return []
    pairs, name = answered.dataset.pairs, run.metadata.name
    known = set(run.metadata.training_videos.split())
    videos = list(dict.fromkeys(pair.row.video for pair in pairs if known & pair.video_hashes))
    if videos:
        total = counted(len({pair.row.video for pair in pairs}), "video")
        context.progress.warn(
            f"{name} was trained on {len(videos):,} of these {total} ({some_of(videos)}), so its scores are too high."
        )
    workspace = context.workspace
    if not known and run.path.parent.parent == workspace.runs:
        entry = workspace.manifest.get("train", run.path.parent.name)
        given = entry.details.get("annotations", {}).values() if entry else ()
        validation = [path.resolve() for path in workspace.recall_paths("validation")]
        for path in annotations:
            if path.resolve() not in validation and file_sha256(path) in given:
                context.progress.warn(f"{name} was trained with {path}, so its scores may be too high.")
    return videos
