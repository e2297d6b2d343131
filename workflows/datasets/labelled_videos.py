"""Reading annotation files, and finding the videos that they name."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from extractors.errors import Option, Remedy, Stage
from grounding.annotations import AnnotationFile, read_annotations
from grounding.annotations.qvhighlights import UnlabelledError
from workflows.features.finding import FeatureFinder
from workflows.features.store import FeatureSet, library_videos
from workflows.library.label_table import read_label_table
from workflows.library.labels import labelled_id
from workflows.library.names import match_labelled, match_names
from workflows.library.scan import VideoFile, find_videos, identify
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


def read_files(context: Context, paths: Sequence[Path], needs_labels: bool = True) -> list[AnnotationFile]:
    files = [_following_content(context, _read_file(context, path, needs_labels)) for path in paths]
    for note in (note for file in files for note in file.notes):
        context.progress.say(note)
    return files


def _read_file(context: Context, path: Path, needs_labels: bool) -> AnnotationFile:
    if path.resolve() == context.workspace.labels and (table := read_label_table(path)).rows:
        for bad in table.bad_rows:
            context.progress.warn(f"{path}, {bad.place} is left out: {bad.cause}")
        return AnnotationFile(path, table.rows)
    try:
        return read_annotations(path)
    except UnlabelledError as error:
        if needs_labels:
            answering = Stage("evaluate", Option("write_submission", "FILE"))
            raise InputError(str(error), Remedy("It can only be answered, with {}.", answering)) from error
        return error.file


def _following_content(context: Context, file: AnnotationFile) -> AnnotationFile:
    """A row that knows its video's content names the file that holds it now, or else a file that can't exist."""
    workspace = context.workspace
    ids = [
        labelled_id(workspace, row) if file.path.resolve() == workspace.labels else row.video_id for row in file.rows
    ]
    if not any(ids):
        return file
    videos = library_videos(context, also_outside=True)
    if set(filter(None, ids)) - {video.id for video in videos if video.size_bytes}:
        # The missing ones may have been renamed since the folders were last looked at.
        named = filter(_is_file, {file.path.parent / row.video for row in file.rows})
        identify(workspace, find_videos([*workspace.recall_paths("sources"), *named])[0], context.progress)
        videos = library_videos(context, also_outside=True)
    paths = {video.id: video.path for video in videos}
    rows = [
        replace(row, video=paths.get(id_, f"{row.video} (the labelled footage is missing)")) if id_ else row
        for row, id_ in zip(file.rows, ids, strict=True)
    ]
    return replace(file, rows=tuple(rows))


def labelled_videos(
    context: Context, file: AnnotationFile, imports: Sequence[FeatureSet], with_files: bool = True
) -> dict[str, VideoFile]:
    """By name: the file at that path, else a video of these imports, else a file of that name."""
    names = {name: VideoFile.named(name) for name in dict.fromkeys(row.video for row in file.rows)}
    imported = FeatureFinder(context).find(imports, list(names.values())) if imports else {}
    videos = {name: imported[video.id].video for name, video in names.items() if video.id in imported}
    others = [name for name in names if name not in videos or _is_file(file.path.parent / name)] if with_files else []
    return videos | (find_files(context, file, others) if others else {})


def find_files(context: Context, file: AnnotationFile, names: Sequence[str]) -> dict[str, VideoFile]:
    """By name: a path from the annotations' folder, else a video on record, else one in the folders that we know."""
    folder = file.path.resolve().parent
    paths = {name: str((folder / name).parent.resolve() / Path(name).name) for name in names if _is_file(folder / name)}
    others = [name for name in names if name not in paths]
    found = match_labelled(context.workspace, others, library_videos(context, also_outside=True)) if others else {}
    if unplaced := [name for name in names if name not in paths and name not in found]:
        files, _ = find_videos([*context.workspace.recall_paths("sources"), folder])
        taken = {video.path for video in found.values()} | set(paths.values())
        candidates = [VideoFile(path, id=path) for path in files if path not in taken]
        paths |= {name: video.path for name, video in match_names(unplaced, candidates).items()}
    videos, _ = identify(context.workspace, sorted(set(paths.values())), context.progress)
    at = {video.path: video for video in videos}
    return found | {name: at[path] for name, path in paths.items() if path in at}


def _is_file(path: Path) -> bool:
    with suppress(OSError, ValueError):  # A cell can hold what no file name can.
        return path.is_file()
    return False
