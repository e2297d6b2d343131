"""Reads videos in a child process, so that a decoder that hangs or crashes fails only one video."""

from __future__ import annotations

import math
import os
import threading
import weakref
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np

from extractors.errors import VideoError
from extractors.video.connection import Connection, DecoderLostError
from extractors.video.files import replacing
from extractors.video.formats import CLIP_SUFFIXES
from extractors.video.messages import (
    Alive,
    Decode,
    Decoded,
    DecoderName,
    DecodeSpans,
    FindShotBoundary,
    Finished,
    Request,
    Thumbnails,
    Transcode,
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

    def __init__(
        self, frame_rates: Mapping[str, float] = {}, *, threads: int = 2, patience_seconds: float = 60.0
    ) -> None:
        """
        Args:
            frame_rates: Frames a second by a file's path. For a bare stream it overrides what the stream says.
                Other files have timestamps, and ignore it.
            threads: How many threads a decoder or an encoder may use.
            patience_seconds: How long the child may go without any progress before it counts as hung.
        """
        self._frame_rates = {os.path.realpath(path): rate for path, rate in frame_rates.items()}
        self._threads = threads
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
            if self._idle and self._idle in self._children and SPARES.offer(self._threads, self._idle):
                self._children.discard(self._idle)
            _kill_all(self._children)

    def probe(self, path: Path | str) -> VideoInfo:
        """Read the header and the first frame."""
        (info,) = self.ask(Request(Path(path).absolute()))
        return info

    def decode(
        self,
        path: Path | str,
        sampling: Sampling,
        resize: Resize,
        decoder: DecoderName = "auto",
        find_shots: bool = False,
    ) -> Generator[Windows | Decoded, None, None]:
        """The video's rows in order, a few megabytes at a time, and then one `Decoded`.

        `find_shots` has every frame decoded, and puts the shot boundaries into `Decoded`.
        """
        if decoder not in get_args(DecoderName):
            raise VideoError(f"There is no decoder {decoder!r}. Choose from {', '.join(get_args(DecoderName))}.")
        request = Decode(Path(path).absolute(), sampling, resize, decoder, find_shots=find_shots)
        rows, using_decord = 0, False
        try:
            with closing(self.ask(request)) as replies:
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
            yield from self.ask(replace(request, decoder="pyav", first_row=rows))

    def decode_spans(
        self, path: Path | str, spans_seconds: np.ndarray, resize: Resize
    ) -> Generator[Windows, None, None]:
        """The frame at the centre of each of (n, 2) rising spans."""
        return self.ask(DecodeSpans(Path(path).absolute(), spans_seconds, resize))

    def thumbnails(self, path: Path | str, times_seconds: Iterable[float], height: int) -> list[np.ndarray]:
        """The upright RGB frame shown at each time. Times outside the video give its first or last frame."""
        times = tuple(float(time) for time in times_seconds)
        if not all(map(math.isfinite, times)) or not 1 <= height <= 4320:
            raise VideoError(f"{path}: thumbnails need finite times, and a height from 1 to 4320 (not {height}).")
        (pictures,) = self.ask(Thumbnails(Path(path).absolute(), times, height))
        return pictures

    def find_shot_boundary(self, path: Path | str, start_seconds: float, end_seconds: float) -> float | None:
        """When the picture cuts to another between these times, if it does so once."""
        (time_seconds,) = self.ask(FindShotBoundary(Path(path).absolute(), start_seconds, end_seconds))
        return time_seconds

    def cut(self, path: Path | str, start_seconds: float, end_seconds: float, destination: Path | str) -> None:
        """Write what is shown and heard from start to end, upright. The suffix chooses the container."""
        if not 0 <= start_seconds < end_seconds:
            raise VideoError(f"{path}: can't cut from {start_seconds:g} s to {end_seconds:g} s.")
        self._transcode(Path(path), Path(destination), CLIP_SUFFIXES, start_seconds, end_seconds, preview=False)

    def preview(self, path: Path | str, destination: Path | str) -> None:
        """Write an H.264 copy of at most 720p that browsers play, with the same times."""
        self._transcode(Path(path), Path(destination), (".mp4",), 0.0, math.inf, preview=True)

    def _transcode(
        self, path: Path, destination: Path, suffixes: tuple[str, ...], start: float, end: float, *, preview: bool
    ) -> None:
        suffix = destination.suffix.lower()
        if suffix not in suffixes:
            raise VideoError(f"{destination}: can't write this kind of video. End the name in {', '.join(suffixes)}.")
        with replacing(destination, sources=[path]) as temporary:
            list(self.ask(Transcode(path.absolute(), temporary.absolute(), suffix, start, end, preview)))

    def ask(self, request: Request) -> Generator[Any, None, None]:
        """The replies to a request, whose path must be absolute."""
        if self._frame_rates:
            request = replace(request, frame_rate=self._frame_rates.get(os.path.realpath(request.path)))
        child = self._take(request.path)
        reply: object = None
        try:
            child.send(request)
            while not isinstance(reply := child.receive(self._patience_seconds), Finished):
                if not isinstance(reply, Alive):
                    yield reply
        except DecoderLostError as error:
            raise VideoError(f"{request.path}: {error}.") from None
        finally:
            self._give_back(child, reusable=isinstance(reply, Finished))
        if reply.error is not None:
            raise VideoError(f"{request.path}: {reply.error}")

    def _take(self, path: Path) -> Connection:
        with self._lock:
            if self._closed:
                raise VideoError(f"{path}: decoding was stopped.")
            child, self._idle = self._idle, None
            if child is not None and child.running:
                return child
            if child is not None:
                self._give_back(child, reusable=False)
            try:
                child = SPARES.take(self._threads) or Connection(self._threads)
            except OSError as error:
                raise VideoError(f"{path}: the decoding process can't be started ({error}).") from error
            self._children.add(child)
            return child

    def _give_back(self, child: Connection, *, reusable: bool) -> None:
        with self._lock:
            if reusable and self._idle is None:
                self._idle = child
            else:
                self._children.discard(child)
                child.kill()


def _kill_all(children: set[Connection]) -> None:
    while children:
        children.pop().kill()
