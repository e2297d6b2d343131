"""The files that moments are written to: clips, a joined video, a plot and an export."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from extractors.errors import Option, Remedy
from extractors.video.editing import describe_media
from pipeline._output.clips import check_clip_path, check_join_path, clip_paths, is_folder, write_clips, write_joined
from pipeline._output.destinations import check_replaceable, note_written
from pipeline._output.exports import check_export_path, write_export
from pipeline._output.plots import MAX_PANELS, check_plot_path, plot_timelines
from workflows.retrieval.results import Match, Result, SearchResult
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted

Answer = Result | SearchResult | Match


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
    # Also write those of a result's moments that don't fit.
    nearest: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.pad < math.inf:
            raise InputError(f"The padding must be 0 or more seconds, not {self.pad}.")
        for path, check in (
            (self.clip, check_clip_path),
            (self.plot, check_plot_path),
            (self.export, check_export_path),
            (self.join, check_join_path),
        ):
            if path:
                check(path)
        if self.plot:
            check_replaceable(self.plot, "an earlier plot")
        if self.clip:
            self._refuse_shared_name([self.clip])

    def write(self, context: Context, results: Sequence[Answer]) -> list[str]:
        """Write the moments in the order given, and return the files' names."""
        progress, frame_rates = context.progress, context.workspace.frame_rates()
        if self.copy and not (self.clip or self.join):
            progress.warn("Copying changes nothing here: it is for clips and a joined video.")
        if not (self.clip or self.plot or self.export or self.join):
            return []
        results = _completed(context, results)
        kept = [list(map(self._padded, self._matches(result))) for result in results]
        matches = [match for own in kept for match in own]
        clips = matches if self.clip and is_folder(self.clip) else [own[0] for own in kept if own]
        # What can't be cut is refused before any file is written.
        if self.clip:
            _check_files(clips)
            self._refuse_shared_name(clip_paths(clips, self.clip, self.copy))
        if self.join:
            _check_files(matches)
        unfit = sum(1 if isinstance(result, Match) else len(result.matches) for result in results) - len(matches)
        if unfit and (self.clip or self.export or self.join):
            remedy = Remedy("{} writes those too.", Option("nearest", True))
            progress.say(f"Not written, for a poor fit: {counted(unfit, 'moment')}.", remedy)
        for path in filter(None, () if matches else (self.clip, self.join)):
            progress.warn(f"There is no moment to cut, so {path} is left as it was.")
        written: list[Path] = []

        def wrote(*paths: Path) -> None:
            written.extend(paths)
            for path in paths:
                progress.say(f"Wrote {path}")

        if self.export:
            wrote(*write_export(matches, self.export, frame_rates, progress))
        if self.plot:
            panels = [panel for result in results for panel in _by_video(result)]
            if len(panels) > MAX_PANELS:
                progress.say(f"The plot shows the first {MAX_PANELS} of {len(panels)} answers.")
            plot_timelines(
                panels[:MAX_PANELS], self.plot, frame_rates, not any(isinstance(each, Result) for each in results)
            )
            note_written(self.plot)
            wrote(self.plot)
        if self.clip and matches:
            wrote(*write_clips(clips, self.clip, frame_rates, copy=self.copy, progress=progress))
        if self.join and matches:
            write_joined(matches, self.join, frame_rates, copy=self.copy, progress=progress)
            wrote(self.join)
        return [str(path) for path in written]

    def _matches(self, result: Answer) -> list[Match]:
        """A match that was picked by itself is wanted, whether or not it fits."""
        if isinstance(result, Match):
            return [result]
        return [match for match in result.matches if self.nearest or match.moment.fits is not False]

    def _refuse_shared_name(self, clips: Sequence[Path]) -> None:
        if self.join and self.join.resolve() in [clip.resolve() for clip in clips]:
            raise InputError(f"{self.join} can't be both a clip and the joined video. Choose another name.")

    def _padded(self, match: Match) -> Match:
        start, end = match.moment.start_seconds, match.moment.end_seconds
        end = max(end, min(end + self.pad, match.duration_seconds or math.inf))
        return replace(match, moment=replace(match.moment, start_seconds=max(0.0, start - self.pad), end_seconds=end))


def _completed(context: Context, results: Sequence[Answer]) -> list[Answer]:
    """A match that was made by hand is checked, and gets its video's duration."""
    given = [result for result in results if isinstance(result, Match)]
    for match in given:
        start, end = match.moment.start_seconds, match.moment.end_seconds
        if not 0 <= start < end < math.inf:
            raise InputError(f"{match.video}: a moment can't last from {start:g} s to {end:g} s.")
    unknown = {match.video for match in given if not match.duration_seconds and Path(match.video).is_file()}
    with context.decoder() as decoder:
        durations = {video: describe_media(decoder, video).duration_seconds for video in unknown}
    for match in given:
        if match.moment.start_seconds >= (match.duration_seconds or durations.get(match.video, math.inf)):
            raise InputError(f"{match.video} ends before {match.moment.start_seconds:g} s, where a moment starts.")
    return [
        replace(result, duration_seconds=durations[result.video])
        if isinstance(result, Match) and result.video in durations
        else result
        for result in results
    ]


def _check_files(matches: Sequence[Match]) -> None:
    if absent := [match.video for match in matches if not Path(match.video).is_file()]:
        raise InputError(f"A clip needs the video itself, and there is no file {absent[0]}, only its features.")


def _by_video(result: Answer) -> list[Result]:
    if isinstance(result, Result):
        return [result]
    if isinstance(result, Match):
        result = SearchResult(query=result.query, matches=(result,), found=None, model="", note=None, covered=1)
    best = {match.video: match for match in reversed(result.matches)}
    return [
        Result.of(result, match.video, match.duration_seconds or match.moment.end_seconds, match.curves)
        for match in sorted(best.values(), key=lambda match: match.rank)
    ]
