"""Reads videos in a child process, so that a decoder that hangs or crashes fails only one video."""

from __future__ import annotations

import math
import os
import threading
import weakref
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np

from extractors.errors import VideoError
from extractors.video.connection import Connection
from extractors.video.files import replacing
from extractors.video.formats import CLIP_SUFFIXES
from extractors.video.messages import (
    Alive,
    Decoded,
    DecoderName,
    Finished,
    MediaFile,
    Request,
    RowList,
    ScreenChange,
    UsingDecord,
    VideoInfo,
    Windows,
)
from extractors.video.spares import SPARES

if TYPE_CHECKING:
    from extractors.recipe import Resize, Sampling


class DecoderProcess:
    """One child, started on first use, kept between videos and replaced when it is lost.

    Any thread may call any method. A call made while another is under way gets a child of its own for that time.
    Every method raises `VideoError` for a file that can't be read.
    """

    def __init__(self, frame_rates: Mapping[str, float] = {}, *, patience_seconds: float = 60.0) -> None:
        """
        Args:
            frame_rates: Frames a second by a file's path. For a bare stream it overrides what the stream says.
                Other files have timestamps, and ignore it.
            patience_seconds: How long the child may go without any progress before it counts as hung.
        """
        self._frame_rates = {os.path.realpath(path): rate for path, rate in frame_rates.items()}
        self._patience_seconds = patience_seconds
        self._lock = threading.RLock()
        self._idle: Connection | None = None
        self._children: set[Connection] = set()
        self._closed = False
        weakref.finalize(self, _kill_all, self._children)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the child for good. A call under way in another thread raises `VideoError`."""
        with self._lock:
            self._closed = True
            if self._idle and self._idle in self._children and SPARES.offer(self._idle):
                self._children.discard(self._idle)
            _kill_all(self._children)

    def probe(self, path: Path | str) -> VideoInfo:
        """Read the header and the first frame."""
        (info,) = self.ask("media:probe", path)
        return info

    def decode(
        self,
        path: Path | str,
        sampling: Sampling,
        resize: Resize,
        decoder: DecoderName = "auto",
        find_shots: bool = False,
    ) -> Generator[Windows | Decoded]:
        """The video's rows in order, a few megabytes at a time, and then one `Decoded`.

        `find_shots` has every frame decoded, and puts the shot boundaries into `Decoded`.
        """
        if decoder not in get_args(DecoderName):
            raise VideoError(f"There is no decoder {decoder!r}. Choose from {', '.join(get_args(DecoderName))}.")
        ask = partial(self.ask, "windows:decode", path, sampling, resize, find_shots)
        rows, using_decord = 0, False
        try:
            with closing(ask(decoder, 0)) as replies:
                for reply in replies:
                    if isinstance(reply, UsingDecord):
                        using_decord = True
                        continue
                    if isinstance(reply, Windows):
                        rows += len(reply.indexes)
                    yield reply
        except VideoError:
            if not using_decord or decoder != "auto":
                raise
            yield from ask("pyav", rows)

    def decode_spans(self, path: Path, spans_seconds: np.ndarray, resize: Resize) -> Generator[Windows]:
        """The frame at the centre of each of (n, 2) rising spans."""
        return self.ask("windows:decode_spans", path, spans_seconds, resize)

    def list_rows(self, path: Path, sampling: Sampling) -> RowList:
        """Fails for a file whose frames can't be reached one by one, cheaply and surely."""
        (rows,) = self.ask("random_access:list_rows", path, sampling)
        return rows

    def decode_rows(self, path: Path, sampling: Sampling, resize: Resize, numbers: np.ndarray) -> Generator[Windows]:
        """Some single-frame rows by their rising numbers, with the very pixels that `decode` gives."""
        return self.ask("random_access:decode_rows", path, sampling, resize, numbers)

    def read_sound(self, path: Path, end_seconds: float) -> Generator[np.ndarray]:
        """Blocks of mono float32 samples at `SPEECH_SAMPLE_RATE`, gapless from the first shown frame on."""
        return self.ask("sound:read_sound", path, end_seconds)

    def read_changes(self, path: Path) -> Generator[ScreenChange]:
        """One for each second of the picture."""
        return self.ask("changes:read_changes", path)

    def thumbnails(self, path: Path | str, times_seconds: Iterable[float], height: int) -> list[np.ndarray]:
        """The upright RGB frame shown at each time. Times outside the video give its first or last frame."""
        times = tuple(float(time) for time in times_seconds)
        if not all(map(math.isfinite, times)) or not 1 <= height <= 4320:
            raise VideoError(f"{path}: thumbnails need finite times, and a height from 1 to 4320 (not {height}).")
        return list(self.ask("thumbnails:thumbnails", path, times, height))

    def find_shot_boundary(self, path: Path | str, start_seconds: float, end_seconds: float) -> float | None:
        """When the picture cuts to another between these times, if it does so once."""
        (time_seconds,) = self.ask("shot_boundaries:find_shot_boundary", path, start_seconds, end_seconds)
        return time_seconds

    def cut(self, path: Path | str, start_seconds: float, end_seconds: float, destination: Path | str) -> None:
        """Write what is shown and heard from start to end, upright. The suffix chooses the container."""
        if not 0 <= start_seconds < end_seconds:
            raise VideoError(f"{path}: can't cut from {start_seconds:g} s to {end_seconds:g} s.")
        self._transcode(Path(path), Path(destination), CLIP_SUFFIXES, start_seconds, end_seconds, preview=False)

    def preview(self, path: Path | str, destination: Path | str) -> None:
        """Write an H.264 copy of at most 720p that browsers play, with the same times."""
        self._transcode(Path(path), Path(destination), (".mp4",), 0.0, math.inf, preview=True)

    def repackage(self, path: Path, destination: Path) -> None:
        """Write an MP4 with the same times and the very same picture, which is far quicker than a `preview`."""
        with replacing(destination, sources=[path]) as temporary:
            list(self.ask("stream_copy:repackage", path, temporary.absolute()))

    def _transcode(
        self, path: Path, destination: Path, suffixes: tuple[str, ...], start: float, end: float, *, preview: bool
    ) -> None:
        suffix = destination.suffix.lower()
        if suffix not in suffixes:
            raise VideoError(f"{destination}: can't write this kind of video. End the name in {', '.join(suffixes)}.")
        with replacing(destination, sources=[path]) as temporary:
            list(self.ask("transcode:transcode", path, temporary.absolute(), suffix, start, end, preview))

    def ask(self, handler: str, path: Path | str, *arguments: object) -> Generator[Any]:
        """The replies to a `Request`."""
        path = Path(path).absolute()
        file = MediaFile(path, self._frame_rates.get(os.path.realpath(path)) if self._frame_rates else None)
        child = self._take(path)
        reply: object = None
        try:
            child.send(Request(handler, file, arguments))
            while not isinstance(reply := child.receive(self._patience_seconds), Finished):
                if not isinstance(reply, Alive):
                    yield reply
        finally:
            self._give_back(child, reusable=isinstance(reply, Finished))
        if reply.error is not None:
            raise VideoError(f"{path}: {reply.error}")

    def _take(self, path: Path) -> Connection:
        with self._lock:
            if self._closed:
                raise VideoError(f"{path}: decoding was stopped.")
            child, self._idle = self._idle, None
            if child and child.running:
                return child
            if child:
                self._children.discard(child)
            try:
                child = SPARES.take() or Connection()
            except OSError as error:
                raise VideoError(f"{path}: the decoding process can't be started ({error}).") from error
            self._children.add(child)
            return child

    def _give_back(self, child: Connection, *, reusable: bool) -> None:
        with self._lock:
            if reusable and child.running and self._idle is None:
                self._idle = child
            else:
                self._children.discard(child)
                child.kill()


def _kill_all(children: set[Connection]) -> None:
    while children:
        children.pop().kill()
