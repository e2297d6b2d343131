"""Extracts feature rows from videos. Decoding and the backbone run concurrently."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from extractors.backbones import Backbone
from extractors.backbones.skipping import Blender, plan_rows
from extractors.errors import VideoError
from extractors.video import Decoded, DecoderName, DecoderProcess, Windows

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Rows:
    """The next rows of a video: float32 (B, D), and the (B, 2) spans that they cover."""

    path: Path
    rows: np.ndarray
    spans_seconds: np.ndarray
    # Rows of shots that the uniform rows missed. They come after those, and each one's span is its shot.
    of_shots: bool = False


@dataclass(frozen=True)
class Failed:
    """The video can't be read. Any rows that it gave are to be thrown away."""

    path: Path
    error: str


@dataclass(frozen=True)
class _Work:
    path: Path
    frames: np.ndarray
    indexes: np.ndarray
    spans_seconds: np.ndarray
    # From the windows' rows to one row for each span, where frames were skipped.
    fill: Callable[[np.ndarray], np.ndarray] | None = None
    # The places among the spans of those whose own frame is computed.
    computed: list[int] | slice = field(default_factory=lambda: slice(None))
    of_shots: bool = False


_Item = _Work | Decoded | Failed


def extract_rows(
    paths: Iterable[Path],
    backbone: Backbone,
    decoder: DecoderName = "auto",
    frame_rates: Mapping[str, float] = {},
    every_shot: bool = False,
) -> Generator[Rows | Decoded | Failed, None, None]:
    """Each video's rows in order, then its `Decoded` or `Failed`. Events of different videos may interleave.

    `paths` is read from other threads, one at a time and only a little ahead. Closing the generator ends the decoders.
    `frame_rates` are those of bare streams, as `DecoderProcess` takes them. With `every_shot`, which is for backbones
    of single frames, the shot boundaries are found too, and each shot that no computed frame lies in gets a row.
    """
    decode = partial(_decode, backbone=backbone, decoder=decoder, every_shot=every_shot)
    with contextlib.closing(_Feed(iter(paths), decode, backbone.decoders, frame_rates)) as feed:
        started: deque[Iterator[Rows | Decoded | Failed]] = deque()
        while started or not feed.has_ended:
            batch = feed.take(backbone.batch_size, wait=not started)
            if batch:
                started.append(_start(batch, backbone))
            # Start the next batch before waiting for this one, so that the device is never idle.
            if started and (len(started) > 1 or not batch):
                yield from started.popleft()
        if feed.error:
            raise feed.error


def _start(batch: list[_Item], backbone: Backbone) -> Iterator[Rows | Decoded | Failed]:
    work = [item for item in batch if isinstance(item, _Work)]
    if not work:
        return _events(batch, lambda: np.empty(0))
    offsets = np.cumsum([0] + [len(item.frames) for item in work[:-1]])
    indexes = np.concatenate([item.indexes + offset for item, offset in zip(work, offsets, strict=True)])
    return _events(batch, backbone.start(np.concatenate([item.frames for item in work]), indexes))


def _events(batch: list[_Item], wait: Callable[[], np.ndarray]) -> Iterator[Rows | Decoded | Failed]:
    rows = wait()
    for item in batch:
        if isinstance(item, _Work):
            own, rows = np.split(rows, [len(item.indexes)])
            yield Rows(item.path, item.fill(own) if item.fill else own, item.spans_seconds, item.of_shots)
        else:
            yield item


def _decode(
    process: DecoderProcess, path: Path, backbone: Backbone, decoder: DecoderName, every_shot: bool
) -> Iterator[_Item]:
    ends: list[Decoded] = []

    def windows() -> Iterator[Windows]:
        for event in process.decode(path, backbone.recipe.sampling, backbone.recipe.resize, decoder, every_shot):
            if isinstance(event, Decoded):
                ends.append(event)
            else:
                yield event

    as_work = _changed_frames if backbone.skips_similar_frames else _every_window
    seen_seconds: list[float] = []
    try:
        for work in as_work(path, windows(), backbone.batch_size):
            seen_seconds += work.spans_seconds[work.computed].mean(axis=1).tolist()
            yield work
        (end,) = ends
        if len(missed := _missed_shots(end, seen_seconds)):
            for work in _every_window(path, process.decode_spans(path, missed, backbone.recipe.resize), 1):
                yield replace(work, of_shots=True)
        yield replace(end, path=path)
    except VideoError as error:
        yield Failed(path, str(error))


def _missed_shots(end: Decoded, seen_seconds: list[float]) -> np.ndarray:
    """The (n, 2) spans of the shots in which none of these times lies."""
    edges = np.array([0.0, *(end.shot_boundaries_seconds or ()), end.duration_seconds])
    missed = np.diff(np.searchsorted(seen_seconds, edges)) == 0
    return np.stack([edges[:-1], edges[1:]], axis=1)[missed]


def _every_window(path: Path, chunks: Iterator[Windows], batch_size: int) -> Iterator[_Work]:
    for chunk in chunks:
        for start in range(0, len(chunk.indexes), batch_size):
            indexes, spans = chunk.indexes[start : start + batch_size], chunk.spans_seconds[start : start + batch_size]
            first, last = indexes.min(), indexes.max()
            yield _Work(path, chunk.frames[first : last + 1], indexes - first, spans)


def _changed_frames(path: Path, chunks: Iterator[Windows], batch_size: int) -> Iterator[_Work]:
    rows = (row for chunk in chunks for row in zip(chunk.frames[chunk.indexes[:, 0]], chunk.spans_seconds, strict=True))
    blender = Blender()
    for plan in plan_rows(rows, batch_size):
        each_frame = np.arange(len(plan.frames))[:, None]
        spans = np.stack(plan.spans_seconds)
        yield _Work(path, np.stack(plan.frames), each_frame, spans, partial(blender, plan), plan.computed)


class _Feed:
    """Decoder processes, each read by a thread of its own into one short queue."""

    def __init__(
        self,
        paths: Iterator[Path],
        decode: Callable[[DecoderProcess, Path], Iterator[_Item]],
        decoders: int,
        frame_rates: Mapping[str, float],
    ) -> None:
        self.error: BaseException | None = None
        self._paths = paths
        self._decode = decode
        self._paths_lock = threading.Lock()
        self._closing = threading.Event()
        # None says that a thread has ended.
        self._queue: queue.Queue[_Item | None] = queue.Queue(maxsize=2 * decoders)
        self._processes = [DecoderProcess(frame_rates) for _ in range(decoders)]
        self._threads = [threading.Thread(target=self._run, args=(each,), daemon=True) for each in self._processes]
        self._running = len(self._threads)
        for thread in self._threads:
            thread.start()

    @property
    def has_ended(self) -> bool:
        return not self._running

    def take(self, windows: int, wait: bool) -> list[_Item]:
        """What is ready, up to about that many windows."""
        batch: list[_Item] = []
        while windows > 0 and self._running:
            try:
                item = self._queue.get(block=wait and not batch)
            except queue.Empty:
                break
            if item is None:
                self._running -= 1
            else:
                batch.append(item)
                windows -= len(item.indexes) if isinstance(item, _Work) else 0
        return batch

    def close(self) -> None:
        self._closing.set()
        for process in self._processes:
            process.close()
        for thread in self._threads:
            thread.join(timeout=20 * _POLL_SECONDS)

    def _run(self, process: DecoderProcess) -> None:
        try:
            while (path := self._next_path()) is not None:
                for item in self._decode(process, path):
                    if not self._put(item):
                        return
        except BaseException as error:  # Raised again in the caller's thread, after the videos that did finish.
            self.error = error
        finally:
            process.close()
            self._put(None)

    def _next_path(self) -> Path | None:
        with self._paths_lock:
            return None if self._closing.is_set() or self.error else next(self._paths, None)

    def _put(self, item: _Item | None) -> bool:
        while not self._closing.is_set():
            with contextlib.suppress(queue.Full):
                self._queue.put(item, timeout=_POLL_SECONDS)
                return True
        return False
