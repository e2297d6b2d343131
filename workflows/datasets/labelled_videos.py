"""Reading annotation files, and finding the videos that they name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from extractors.errors import Option, Remedy, Stage
from grounding.annotations import AnnotationFile, read_annotations
from grounding.annotations.qvhighlights import UnlabelledError
from workflows.extraction.finding import FeatureFinder
from workflows.features.store import FeatureSet
from workflows.library.label_table import read_label_table
from workflows.library.labels import labelled_id
from workflows.library.library import Library, file_at
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.videos import VideoFile

_ANNOTATION_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".txt", ".xlsx")


def read_files(
    context: Context, paths: Sequence[Path], needs_labels: bool = True, may_be_empty: bool = False
) -> list[AnnotationFile]:
    files = [_following_content(context, _read_file(context, path, needs_labels, may_be_empty)) for path in paths]
    for note in (note for file in files for note in file.notes):
        context.progress.say(note)
    return [
        replace(
            file,
            rows=tuple(row for row in file.rows if row.correct is not False),
            wrong=tuple(row for row in file.rows if row.correct is False),
        )
        for file in files
    ]


def usual_annotations(workspace: WorkspaceFolder) -> list[Path]:
    """The files that training was last given, or else those beside the videos."""
    if last := workspace.recall_paths("annotations"):
        return last
    found = []
    for source in workspace.recall_paths("sources"):
        for folder in (source, source.parent) if source.is_dir() else (source.parent,):
            files = [path for path in sorted(folder.glob("[aA]*")) if path.stem.lower() == "annotations"]
            files = [path for path in files if path.suffix.lower() in _ANNOTATION_SUFFIXES]
            if len(files) > 1:
                remedy = Remedy("Name one with {}.", Option("annotations"))
                raise InputError(f"Both {files[0]} and {files[1]} could be meant.", remedy)
            if files:
                found += files
                break
    return list(dict.fromkeys(found))


def _read_file(context: Context, path: Path, needs_labels: bool, may_be_empty: bool) -> AnnotationFile:
    if path.resolve() == context.workspace.labels and (table := read_label_table(path)).rows:
        for bad in table.bad_rows:
            context.progress.warn(f"{path}, {bad.place} is left out: {bad.cause}")
        return AnnotationFile(path, table.rows)
    try:
        return read_annotations(path, may_be_empty)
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
    hints = {file.path.parent / row.video for row in file.rows}
    paths = Library(context).paths_of_ids(set(filter(None, ids)), hints)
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
    others = [name for name in names if name not in videos or file_at(file.path.parent / name)] if with_files else []
    return videos | (Library(context).locate(others, file.path.resolve().parent) if others else {})
