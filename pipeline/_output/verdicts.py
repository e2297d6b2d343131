"""The way back from a coded library's tables: what somebody wrote under `correct` joins the workspace's labels."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from extractors.storage.downloads import file_sha256
from pipeline._output.destinations import is_replaceable
from workflows.datasets.labelled_videos import labelled_videos, read_files
from workflows.extraction.finding import FeatureFinder
from workflows.library.labels import Label, edit_labels
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted, some_of

_TABLES = ("coded.xlsx", "events.csv", "to-check.csv")


def take_verdicts(context: Context, more_folders: Iterable[Path] = ()) -> list[Path]:
    """From every folder that `code` has written to. Returns the tables that hold verdicts."""
    workspace, judged = context.workspace, []
    folders = dict.fromkeys(folder.resolve() for folder in (*workspace.recall_paths("coded"), *more_folders))
    edited = [folder / name for folder in folders for name in _TABLES if not is_replaceable(folder / name)]
    for file in read_files(context, edited, may_be_empty=True):
        rows = (*(row for row in file.rows if row.correct and row.cell("status") != "confirmed"), *file.wrong)
        # A table without a status is somebody's own, which only has the same name.
        if not rows or not any(row.cell("status") for row in (*file.rows, *file.wrong)):
            continue
        judged.append(file.path)
        # Taking a table again would undo what has been changed in the labels since.
        if (content := file_sha256(file.path)) in (taken := workspace.recall("verdicts-taken") or []):
            continue
        videos = labelled_videos(context, replace(file, rows=rows), FeatureFinder(context).imports)
        if missing := list(dict.fromkeys(row.video for row in rows if row.video not in videos)):
            raise InputError(f"{file.path} has verdicts on {some_of(missing)}, not found. Correct the paths there.")
        labels = (Label(row.video, *row.as_typed(row.windows[0]), row.query, correct=row.correct) for row in rows)
        edit_labels(context, [(label, videos[label.video]) for label in labels], ())
        workspace.remember("verdicts-taken", [*taken, content])
        context.progress.say(f"Took {counted(len(rows), 'verdict')} from {file.path} into {workspace.labels}.")
    return judged
