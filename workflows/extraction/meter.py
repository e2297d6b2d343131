"""How far extraction has come, in seconds of video, and how long the rest will take."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from extractors.errors import VideoError
from extractors.video import DecoderProcess
from grounding.timecodes import format_duration
from workflows.workspace.progress import Progress
from workflows.workspace.videos import VideoFile

_MOST_PROBED = 200
_MEASURE_SECONDS = 8.0
_LONG_JOB_SECONDS = 45.0
_USUAL_BYTES_PER_SECOND = 250_000


def estimate_durations(videos: Sequence[VideoFile], frame_rates: Mapping[str, float]) -> dict[str, float]:
    """Each video's length by id: probed for an even sample, and judged from the file's size for the rest."""
    probed = {}
    with DecoderProcess(frame_rates=frame_rates) as decoder:
        for video in videos[:: -(-len(videos) // _MOST_PROBED)]:
            with suppress(VideoError):
                if duration := decoder.probe(Path(video.path)).duration_seconds:
                    probed[video] = duration
    rate = sum(video.size_bytes for video in probed) / sum(probed.values()) if probed else 0
    return {video.id: probed.get(video) or video.size_bytes / (rate or _USUAL_BYTES_PER_SECOND) for video in videos}


class Meter:
    def __init__(
        self,
        durations_seconds: dict[str, float],
        progress: Progress,
        advance: Callable[[float], None],
        on_long_job: Callable[[], None] = lambda: None,
    ) -> None:
        self._progress, self._advance, self._on_long_job = progress, advance, on_long_job
        self.durations_seconds = durations_seconds
        self._reached_seconds = dict.fromkeys(durations_seconds, 0.0)
        self._done_seconds = 0.0
        # The clock starts with the first rows, so that loading the backbone doesn't count towards the rate.
        self._first: tuple[float, float] | None = None
        self._has_forecast = False

    def reach(self, video: VideoFile, seconds: float = float("inf")) -> None:
        gain = min(seconds, self.durations_seconds[video.id]) - self._reached_seconds[video.id]
        if gain <= 0:
            return
        self._reached_seconds[video.id] += gain
        self._done_seconds += gain
        self._advance(gain)
        self._first = self._first or (time.monotonic(), self._done_seconds)
        elapsed = time.monotonic() - self._first[0]
        if not self._has_forecast and elapsed > _MEASURE_SECONDS:
            self._has_forecast = True
            self._forecast((self._done_seconds - self._first[1]) / elapsed)

    def _forecast(self, rate: float) -> None:
        left_seconds = (sum(self.durations_seconds.values()) - self._done_seconds) / rate
        if left_seconds < _LONG_JOB_SECONDS:
            return
        self._progress.say(
            f"At {rate:.1f}x real time, expect about {format_duration(left_seconds)} more."
            " You can stop at any time: finished videos are kept."
        )
        self._on_long_job()
