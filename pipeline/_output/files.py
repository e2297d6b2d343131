"""The files that an answer is written to: clips, a plot and an export."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline._output.clips import check_clip_path, write_clips
from pipeline._output.exports import check_export_path, write_export
from pipeline._output.plots import MAX_PANELS, check_plot_path, plot_timelines
from workflows.answering.results import Result, SearchResult
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


@dataclass(frozen=True)
class OutputFiles:
    """Made before the work, so that a wrong name is refused at once."""

    clip: Path | None
    plot: Path | None
    export: Path | None

    def __post_init__(self) -> None:
        for path, check in (
            (self.clip, check_clip_path),
            (self.plot, check_plot_path),
            (self.export, check_export_path),
        ):
            if path:
                check(path)

    def write(self, context: Context, results: Sequence[Result | SearchResult]) -> list[str]:
        written, frame_rates = [], context.workspace.frame_rates()
        matches = [match for result in results for match in result.matches]
        if self.export:
            write_export(matches, self.export, frame_rates)
            written.append(self.export)
        if self.plot:
            panels = [panel for result in results for panel in _by_video(result)]
            if len(panels) > MAX_PANELS:
                context.progress.say(f"The plot shows the first {MAX_PANELS} of {len(panels)} answers.")
            plot_timelines(panels[:MAX_PANELS], self.plot, frame_rates)
            written.append(self.plot)
        if self.clip and matches:
            is_one_file = self.clip.suffix and not self.clip.is_dir()
            wanted = [match for match in matches if match.rank == 1 or not is_one_file]
            if absent := [match.video for match in wanted if not Path(match.video).is_file()]:
                raise InputError(f"A clip needs the video itself, and there is no file {absent[0]}, only its features.")
            written += write_clips(wanted, self.clip, frame_rates)
        for path in written:
            context.progress.say(f"Wrote {path}")
        return [str(path) for path in written]


def _by_video(result: Result | SearchResult) -> list[Result]:
    if isinstance(result, Result):
        return [result]
    best = {match.video: match for match in reversed(result.matches)}
    return [
        Result(
            query=result.query,
            moments=tuple(other.moment for other in result.matches if other.video == match.video),
            found=result.found,
            model=result.model,
            note=result.note,
            video=match.video,
            duration_seconds=match.duration_seconds,
            curves=match.curves,
        )
        for match in sorted(best.values(), key=lambda match: match.rank)
    ]
