"""The files that `--clip`, `--plot` and `--export` ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline._output.clips import check_clip_path, write_clips
from pipeline._output.exports import Hit, check_export_path, write_export
from pipeline._output.plots import MAX_PANELS, Panel, check_plot_path, plot_timelines
from workflows.localize import OpenVideo, Reply
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import Progress

if TYPE_CHECKING:
    from workflows.search.searcher import Found


@dataclass(frozen=True)
class OutputFiles:
    """Made before the work, so that a wrong name is refused at once."""

    clip: Path | None
    plot: Path | None
    export: Path | None
    workspace: WorkspaceFolder

    def __post_init__(self) -> None:
        for path, check in (
            (self.clip, check_clip_path),
            (self.plot, check_plot_path),
            (self.export, check_export_path),
        ):
            if path:
                check(path)

    def of_replies(self, video: OpenVideo, replies: Sequence[Reply], progress: Progress) -> list[str]:
        path, duration = video.path or Path(video.name), video.timeline.duration_seconds
        hits = [Hit(path, r.query, rank, moment) for r in replies for rank, moment in enumerate(r.answer.moments, 1)]
        panels = [Panel(video.path, path.name, duration, reply.query, reply.answer, reply.tokens) for reply in replies]
        return self._write(hits, panels, progress)

    def of_findings(self, findings: Mapping[str, Sequence["Found"]], progress: Progress) -> list[str]:
        hits, panels = [], []
        for query, found in findings.items():
            hits += [Hit(Path(one.item.video.path), query, rank, one.moment) for rank, one in enumerate(found, 1)]
            for path in dict.fromkeys(one.item.video.path for one in found):
                own = [one for one in found if one.item.video.path == path]
                item, answer = own[0].item, replace(own[0].answer, moments=tuple(one.moment for one in own))
                panels.append(Panel(item.file, Path(path).name, item.source.duration_seconds, query, answer))
        return self._write(hits, panels, progress)

    def _write(self, hits: Sequence[Hit], panels: Sequence[Panel], progress: Progress) -> list[str]:
        written, frame_rates = [], self.workspace.frame_rates()
        if self.export:
            write_export(hits, self.export, frame_rates)
            written.append(self.export)
        if self.plot:
            if len(panels) > MAX_PANELS:
                progress.say(f"The plot shows the first {MAX_PANELS} of {len(panels)} answers.")
            plot_timelines(panels[:MAX_PANELS], self.plot, frame_rates)
            written.append(self.plot)
        if self.clip and hits:
            is_one_file = self.clip.suffix and not self.clip.is_dir()
            wanted = [hit for hit in hits if hit.rank == 1 or not is_one_file]
            if absent := [hit.video for hit in wanted if not hit.video.is_file()]:
                raise InputError(f"--clip needs the video itself, and there is no file {absent[0]}, only its features.")
            written += write_clips(wanted, self.clip, frame_rates)
        for path in written:
            progress.say(f"Wrote {path}")
        return [str(path) for path in written]
