"""Videos in, rows out, with decoding and computing going on at the same time."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from extractors.backbones import Backbone
from extractors.errors import VideoError
from extractors.video import Decoded, DecoderProcess

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Rows:
    """The next rows of a video: float32 (B, D), and the (B, 2) spans that they cover."""

    path: Path
    rows: np.ndarray
    spans_seconds: np.ndarray


@dataclass(frozen=True)
class Finished:
    path: Path
    duration_seconds: float
    decoder: str
    warnings: tuple[str, ...]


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


_Item = _Work | Finished | Failed


def extract_rows(
    paths: Iterable[Path], backbone: Backbone, decoder: str = "auto"
) -> Generator[Rows | Finished | Failed, None, None]:
    """Each video's rows in order, then its `Finished` or `Failed`. Events of different videos may interleave.

    `paths` is read from other threads, one at a time and only a little ahead. Closing the generator ends the decoders.
    """
    with contextlib.closing(_Feed(iter(paths), backbone, decoder)) as feed:
        started: deque[Iterator[Rows | Finished | Failed]] = deque()
        while started or not feed.has_ended:
            batch = feed.take(backbone.batch_size, wait=not started)
            if batch:
                started.append(_start(batch, backbone))
            # The next batch is under way before this one is waited for, so the device never runs dry.
            if started and (len(started) > 1 or not batch):
                yield from started.popleft()
        if feed.error:
            raise feed.error


def _start(batch: list[_Item], backbone: Backbone) -> Iterator[Rows | Finished | Failed]:
    work = [item for item in batch if isinstance(item, _Work)]
    if not work:
        return _events(batch, lambda: np.empty(0))
    offsets = np.cumsum([0] + [len(item.frames) for item in work[:-1]])
    indexes = np.concatenate([item.indexes + offset for item, offset in zip(work, offsets, strict=True)])
    return _events(batch, backbone.start(np.concatenate([item.frames for item in work]), indexes))


def _events(batch: list[_Item], wait: Callable[[], np.ndarray]) -> Iterator[Rows | Finished | Failed]:
    rows = wait()
    for item in batch:
        if isinstance(item, _Work):
            yield Rows(item.path, rows[: len(item.indexes)], item.spans_seconds)
            rows = rows[len(item.indexes) :]
        else:
            yield item


class _Feed:
    """Decoder processes, each read by a thread of its own into one short queue."""

    def __init__(self, paths: Iterator[Path], backbone: Backbone, decoder: str) -> None:
        self.error: BaseException | None = None
        self._paths = paths
        self._backbone = backbone
        self._decoder = decoder
        self._paths_lock = threading.Lock()
        self._closing = threading.Event()
        # None says that a thread has ended.
        self._queue: queue.Queue[_Item | None] = queue.Queue(maxsize=2 * backbone.decoders)
        self._processes = [DecoderProcess() for _ in range(backbone.decoders)]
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

    def _decode(self, process: DecoderProcess, path: Path) -> Iterator[_Item]:
        recipe = self._backbone.recipe
        try:
            for event in process.decode(path, recipe.sampling, recipe.resize, self._decoder):
                if isinstance(event, Decoded):
                    yield Finished(path, event.duration_seconds, event.decoder, tuple(event.warnings))
                    continue
                size = self._backbone.batch_size
                for start in range(0, len(event.indexes), size):
                    indexes, spans = event.indexes[start : start + size], event.spans_seconds[start : start + size]
                    first, last = indexes.min(), indexes.max()
                    yield _Work(path, event.frames[first : last + 1], indexes - first, spans)
        except VideoError as error:
            yield Failed(path, str(error))

    def _put(self, item: _Item | None) -> bool:
        while not self._closing.is_set():
            with contextlib.suppress(queue.Full):
                self._queue.put(item, timeout=_POLL_SECONDS)
                return True
        return False
