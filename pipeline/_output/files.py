"""The files that an answer is written to: clips, a plot and an export."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline._output.clips import check_clip_path, write_clips
from pipeline._output.exports import EXPORT_SUFFIXES, check_export_path, write_export
from pipeline._output.plots import MAX_PANELS, check_plot_path, plot_timelines
from workflows.answering.results import Match, Result, SearchResult
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

__all__ = ["EXPORT_SUFFIXES", "OutputFiles"]


@dataclass(frozen=True)
class OutputFiles:
    """Made before the work, so that a wrong name or value is refused at once."""

    clip: Path | None = None
    plot: Path | None = None
    export: Path | None = None
    join: Path | None = None
    # Seconds added before and after each moment, in every file but the plot.
    pad: float = 0.0
    # Cut clips and the joined video without encoding them again.
    copy: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.pad < math.inf:
            raise InputError(f"The padding must be 0 or more seconds, not {self.pad}.")
        if self.join or self.copy:
            raise InputError("Joining and copying are not available yet.")
        for path, check in (
            (self.clip, check_clip_path),
            (self.plot, check_plot_path),
            (self.export, check_export_path),
        ):
            if path:
                check(path)

    def write(self, context: Context, results: Sequence[Result | SearchResult | Match]) -> list[str]:
        """Write the moments in the order given, and return the files' names."""
        written, frame_rates = [], context.workspace.frame_rates()
        matches = [self._padded(match) for result in results for match in _matches(result)]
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
            best = [self._padded(match) for result in results for match in _matches(result)[:1]]
            wanted = best if is_one_file else matches
            if absent := [match.video for match in wanted if not Path(match.video).is_file()]:
                raise InputError(f"A clip needs the video itself, and there is no file {absent[0]}, only its features.")
            written += write_clips(wanted, self.clip, frame_rates)
        for path in written:
            context.progress.say(f"Wrote {path}")
        return [str(path) for path in written]

    def _padded(self, match: Match) -> Match:
        start, end = match.moment.start_seconds, match.moment.end_seconds
        end = max(end, min(end + self.pad, match.duration_seconds or math.inf))
        return replace(match, moment=replace(match.moment, start_seconds=max(0.0, start - self.pad), end_seconds=end))


def _matches(result: Result | SearchResult | Match) -> tuple[Match, ...]:
    return (result,) if isinstance(result, Match) else result.matches


def _by_video(result: Result | SearchResult | Match) -> list[Result]:
    if isinstance(result, Match):
        result = SearchResult(query=result.query, matches=(result,), found=None, model="", note=None, covered=1)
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
