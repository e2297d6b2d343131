"""Thumbnails, and a file of each video that a browser can play."""

import mimetypes
import threading
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from extractors.errors import VideoError
from extractors.video import DecoderProcess, VideoInfo
from extractors.video.editing import describe_media
from grounding.moments import Span
from grounding.timecodes import format_clock
from workflows.extraction.tracks import is_audio_only
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.videos import VideoFile

_THUMBNAIL_HEIGHT = 144
_SHORTEST_SPAN_SECONDS = 0.01


class Media:
    """Any thread may use it. It keeps a decoding process until it is closed."""

    def __init__(self, workspace: WorkspaceFolder) -> None:
        self._workspace = workspace
        self._frame_rates = workspace.frame_rates()
        self._decoder, self._decoder_lock = DecoderProcess(frame_rates=self._frame_rates), threading.Lock()
        self._converters: set[DecoderProcess] = set()
        self._preview_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.info = lru_cache(maxsize=4096)(self._info)
        self.duration_seconds = lru_cache(maxsize=4096)(self._duration_seconds)
        # For pictures that are searched by. `clean` may empty it.
        self.pictures = workspace.previews / "pictures"

    def close(self) -> None:
        for decoder in (self._decoder, *self._converters):
            decoder.close()

    def playable(self, video: VideoFile) -> tuple[Path, str]:
        """The file itself or a preview copy, which is made the first time; and its media type."""
        if is_audio_only(Context(self._workspace), video):
            media_type = mimetypes.guess_type(video.path)[0] or ""
            return Path(video.path), media_type if media_type.startswith("audio/") else "application/octet-stream"
        info = self.info(video)
        if info.plays_in_browser:
            return Path(video.path), "video/webm" if "webm" in info.container else "video/mp4"
        preview = self._workspace.previews / f"{video.id}.mp4"
        with self._preview_locks[video.id]:
            if not preview.exists():
                preview.parent.mkdir(parents=True, exist_ok=True)
                # In a process of its own, so that thumbnails go on meanwhile.
                with DecoderProcess(frame_rates=self._frame_rates) as converter:
                    self._converters.add(converter)
                    try:
                        if info.picture_suits_browser:
                            with suppress(VideoError):  # Such as a recording that begins between two key frames.
                                converter.repackage(Path(video.path), preview)
                        if not preview.exists():
                            converter.preview(Path(video.path), preview)
                    finally:
                        self._converters.discard(converter)
        return preview, "video/mp4"

    def thumbnail(self, video: VideoFile, time_seconds: float) -> np.ndarray:
        with self._decoder_lock:
            return self._decoder.thumbnails(Path(video.path), [time_seconds], _THUMBNAIL_HEIGHT)[0]

    def span_within(self, video: VideoFile, start: float, end: float) -> Span:
        """The part of a span that lies in the video, to the millisecond."""
        duration = self.duration_seconds(video)
        start, end = round(start, 3), round(min(end, duration), 3)
        if end - start < _SHORTEST_SPAN_SECONDS:
            raise InputError(f"A span must end after it starts, and the video ends at {format_clock(duration)}.")
        return start, end

    def _duration_seconds(self, video: VideoFile) -> float:
        with self._decoder_lock:
            return describe_media(self._decoder, video.path).duration_seconds

    def _info(self, video: VideoFile) -> VideoInfo:
        with self._decoder_lock:
            return self._decoder.probe(Path(video.path))
