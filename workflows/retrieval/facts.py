"""What the user has said of a query: their labels, and their verdicts on earlier hits."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from grounding.annotations import Annotation, read_annotations
from grounding.codes import code_key
from grounding.errors import GroundingError
from grounding.moments import Moment, Span, iou
from workflows.datasets.labelled_videos import usual_annotations
from workflows.library.labels import Labels
from workflows.library.library import Library, file_at
from workflows.library.names import match_names
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.videos import VideoFile, file_mark

# A hit is the one that was judged if it has this IoU with it, lies mostly inside it, or holds most of a right one.
_SAME_IOU = 0.3
# By their text, the rows with their labels' ids.
_Table = dict[str, list[tuple[Annotation, str | None]]]


@dataclass(frozen=True)
class Fact:
    video: VideoFile
    row: Annotation
    span: Span
    # Only the workspace's own labels have one.
    label_id: str | None = None

    @property
    def moment(self) -> Moment:
        return Moment(*self.span, 1.0, fits=True, labelled=True, label_id=self.label_id)

    def covers(self, span: Span) -> bool:
        shared = min(span[1], self.span[1]) - max(span[0], self.span[0])
        spans = [span] if self.row.correct is False else [span, self.span]
        return any(2 * shared >= end - start for start, end in spans) or bool(iou(span, self.span) >= _SAME_IOU)


class Facts:
    """From the files that a bare `train` would learn from, as they are now. Evaluation never comes here."""

    def __init__(self, context: Context) -> None:
        self._context, workspace = context, context.workspace
        paths = [workspace.labels]
        with suppress(InputError):  # Training says that it can't tell which file is meant.
            paths += [path for path in usual_annotations(workspace) if path.resolve() != workspace.labels]
        self._tables: dict[Path, _Table] = {}
        for path in filter(Path.is_file, paths):
            try:
                is_own = path == workspace.labels
                mark = file_mark(path.stat())
                self._tables[path] = (
                    _own_table(workspace, mark, workspace.manifest.version("scan"))
                    if is_own
                    else _file_table(path, mark)
                )
            except (GroundingError, OSError) as error:
                context.progress.warn(f"The labels in {path} are not shown. {str(error).splitlines()[0]}")

    def of(self, query: str, videos: Mapping[str, VideoFile]) -> list[Fact]:
        """In these videos, by their id. Of two labels on one moment, the workspace's later one stands."""
        facts: list[Fact] = []
        for path, table in self._tables.items():
            rows = table.get(code_key(query), [])
            ids = self._ids([row.video for row, _ in rows if not row.video_id], path.resolve().parent, videos)
            earlier, own = facts[:], list[Fact]()
            for row, label_id in rows:
                if video := videos.get(row.video_id or ids.get(row.video, "")):
                    own += [Fact(video, row, span, label_id) for span in row.windows]
            unique = {(fact.video.id, fact.span): fact for fact in own}.values()
            facts += [
                new for new in unique if not any(old.video == new.video and old.covers(new.span) for old in earlier)
            ]
        return sorted(facts, key=lambda fact: (fact.video.path, fact.span))

    def _ids(self, names: Sequence[str], folder: Path, videos: Mapping[str, VideoFile]) -> dict[str, str]:
        """A name is the file at that path if there is one, and else a video of the library or of an import."""
        if not names:
            return {}
        near = [video for video in videos.values() if video.only_named or Path(video.path).is_relative_to(folder)]
        known, paths = [*self._library, *near], {name: file_at(folder / name) for name in set(names)}
        by_path = {video.path: video.id for video in known}
        matched = match_names([name for name, path in paths.items() if not path], known, False, [folder])
        return {name: by_path.get(path, "") for name, path in paths.items() if path} | {
            name: video.id for name, video in matched.items()
        }

    @cached_property
    def _library(self) -> list[VideoFile]:
        return Library(self._context).videos()


def _by_text(rows: Iterable[tuple[Annotation, str | None]]) -> _Table:
    by_text: _Table = {}
    for row, label_id in rows:
        if not row.is_unchecked:
            by_text.setdefault(code_key(row.query), []).append((row, label_id))
    return by_text


@lru_cache(2)
def _own_table(workspace: WorkspaceFolder, mark: str, scanned: int) -> _Table:
    labels, table = Labels(workspace).read()
    return _by_text((replace(row, video_id=own.video_id), own.id) for row, own in zip(table.rows, labels, strict=True))


@lru_cache(8)
def _file_table(path: Path, mark: str) -> _Table:
    return _by_text((row, None) for row in read_annotations(path, may_be_empty=True).rows)
