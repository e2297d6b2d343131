"""The first pass of a search: all videos' rows in a few large files, mapped into memory one at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from extractors.errors import DamagedFileError
from extractors.storage.hdf5 import Spool, opened, read_arrays, write_arrays
from extractors.threads import in_parts
from grounding.samples import Timeline
from grounding.zero_shot import ZeroShot, unit
from grounding.zero_shot.constants import Values
from grounding.zero_shot.relevance import CONTEXT_SECONDS, levels
from workflows.workspace.claims import locked
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint, stamp

FORMAT_VERSION = 1

_ROWS_PER_SEGMENT = 2**16
ROWS_PER_BLOCK = 120
_MOST_SMALL_SEGMENTS = 8
# Mapping a file afresh for each query costs about as much as reading it, so this much stays mapped.
_MOST_MAPPED_BYTES = 2 * 2**30


@dataclass(frozen=True)
class Peak:
    """A promising stretch of one video."""

    key: str
    first_row: int
    stop_row: int
    score: float


class _Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path, FORMAT_VERSION) as file:
            self.keys: list[str] = file["keys"][()].astype(str).tolist()
            self.edges: np.ndarray = file["edges"][()]
            self._layout = {name: (file[name].id.get_offset(), file[name].shape, file[name].dtype) for name in file}
        self.size_bytes = path.stat().st_size
        self.stays_mapped = False
        self._mapped: dict[str, np.ndarray] = {}
        counts = -(-np.diff(self.edges) // ROWS_PER_BLOCK)
        self.block_videos = np.repeat(np.arange(len(self.keys)), counts)
        self.block_rows = (np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)) * ROWS_PER_BLOCK

    def array(self, name: str) -> np.ndarray:
        if name in self._mapped:
            return self._mapped[name]
        offset, shape, dtype = self._layout[name]
        mapped = np.asarray(np.memmap(self.path, dtype, "r", offset, shape))
        if self.stays_mapped:
            self._mapped[name] = mapped
        return mapped

    def unmap(self) -> None:
        self._mapped.clear()

    @cached_property
    def _row_lengths(self) -> np.ndarray:
        return np.sqrt(np.einsum("td,td->t", self.array("rows"), self.array("rows"))) + 1e-12

    def _products(self, direction: np.ndarray) -> np.ndarray:
        rows = self.array("rows")
        return in_parts(lambda own: rows[own] @ direction, rows)

    def block_cosines(self, direction: np.ndarray) -> np.ndarray:
        cosines = self._products(direction) / self._row_lengths
        return np.maximum.reduceat(cosines, self.edges[self.block_videos] + self.block_rows)

    def block_levels(self, direction: np.ndarray, constants: Values) -> np.ndarray:
        """Each block's highest relevance, as the localizer will find it."""
        curve, (firsts, stops) = self._products(direction) - self.array("offsets"), self._contexts
        totals = np.append(0, np.cumsum(curve, dtype=np.float64))
        own = levels(curve, (totals[stops] - totals[firsts]) / (stops - firsts), 0, constants)
        return np.maximum.reduceat(own, self.edges[self.block_videos] + self.block_rows)

    @cached_property
    def _contexts(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the first of the rows around it in its video, and the one after the last."""
        counts, spans = np.diff(self.edges), self.array("spans_seconds")
        seconds = np.maximum(spans[self.edges[1:] - 1, 1] - spans[self.edges[:-1], 0], 1e-3)
        widths = np.clip(np.round(CONTEXT_SECONDS * counts / seconds), 1, counts).astype(int).repeat(counts)
        earliest, latest = self.edges[:-1].repeat(counts), self.edges[1:].repeat(counts) - widths
        firsts = np.clip(np.arange(len(widths)) - widths // 2, earliest, latest)
        return firsts.astype(np.int32), (firsts + widths).astype(np.int32)


class Index:
    """An index of exactly the videos in `loaders`, by key. Those that no file holds yet are added when it is opened."""

    def __init__(
        self, context: Context, rule: ZeroShot, dimension: int, loaders: Mapping[str, Callable[[], Timeline]]
    ) -> None:
        self._context, self._rule = context, rule
        # What the rule makes of a fixed row tells one bank, and one way of using it, from another.
        (offset,), (spread,) = rule.offsets_and_spreads(unit(np.cos(np.arange(dimension, dtype=np.float32))[None]))
        self._folder = context.workspace.index / fingerprint(dimension, f"{offset:.4f}", f"{spread:.3f}")[:12]
        self._open(loaders)
        if loaders.keys() - self._place.keys():
            context.workspace.create()
            with locked(context.workspace.claims, "index"):
                self._open(loaders)
                self._add(loaders)
            self._open(loaders)

    def peaks(self, direction: np.ndarray, by_cosine: bool = False) -> Iterator[Peak]:
        """All blocks, the best first: by their relevance to a query's direction, or their cosine with a picture's."""
        by_relevance = partial(_Segment.block_levels, constants=self._rule.constants.relevance)
        score = _Segment.block_cosines if by_cosine else by_relevance
        scores = [score(segment, direction.astype(np.float32))[wanted] for segment, wanted in self._segments]
        firsts = np.cumsum([0, *map(len, scores)])
        all_scores = np.concatenate([np.empty(0, np.float32), *scores])
        for place in np.argsort(-all_scores, kind="stable"):
            number = int(np.searchsorted(firsts, place, side="right")) - 1
            segment, wanted = self._segments[number]
            first = int(segment.block_rows[block := wanted[place - firsts[number]]])
            yield Peak(segment.keys[segment.block_videos[block]], first, first + ROWS_PER_BLOCK, all_scores[place])

    def spans_seconds(self, key: str) -> np.ndarray:
        return self._video_part(key, "spans_seconds")

    def excerpt(self, key: str, rows: slice) -> Timeline:
        """Some of a video's rows, each scaled by a number of its own, and timed from the first of them."""
        spans = self.spans_seconds(key)[rows]
        return Timeline(self._video_part(key, "rows")[rows], spans - spans[0, 0], float(spans[-1, 1] - spans[0, 0]))

    def _video_part(self, key: str, name: str) -> np.ndarray:
        segment, number = self._place[key]
        return segment.array(name)[segment.edges[number] : segment.edges[number + 1]]

    def _open(self, wanted: Mapping[str, object]) -> None:
        self._segments: list[tuple[_Segment, np.ndarray]] = []
        self._place: dict[str, tuple[_Segment, int]] = {}
        mapped_bytes = 0
        for segment in self._whole_segments():
            own = [number for number, key in enumerate(segment.keys) if key in wanted and key not in self._place]
            if own:
                self._place |= {segment.keys[number]: (segment, number) for number in own}
                self._segments.append((segment, np.flatnonzero(np.isin(segment.block_videos, own))))
                mapped_bytes += segment.size_bytes
                segment.stays_mapped = mapped_bytes <= _MOST_MAPPED_BYTES

    def _whole_segments(self) -> Iterator[_Segment]:
        manifest = self._context.workspace.manifest
        manifest.refresh()
        for path in sorted(self._folder.glob("[!.]*.h5")):
            # A damaged file is passed over, and so its videos are indexed again.
            with suppress(DamagedFileError, FileNotFoundError):
                entry, current = manifest.get("index", path.stem), stamp(path.stat())
                if entry is None or entry.fingerprint != current:
                    read_arrays(path, FORMAT_VERSION)
                    manifest.record("index", path.stem, "done", current)
                yield _Segment(path)

    def _add(self, loaders: Mapping[str, Callable[[], Timeline]]) -> None:
        # Adding a video at a time would leave a file for each, so small files are folded into the new ones.
        small = [
            segment
            for segment, _ in self._segments
            if segment.edges[-1] < _ROWS_PER_SEGMENT // 8 and loaders.keys() >= set(segment.keys)
        ]
        folded = small if len(small) > _MOST_SMALL_SEGMENTS else []
        keys = [key for key in loaders if key not in self._place or self._place[key][0] in folded]
        with self._context.progress.task("Indexing", len(keys), "videos") as advance:
            while keys:
                written = self._write_segment(keys, loaders, advance)
                keys = keys[written:]
        for segment in folded:
            # Windows keeps a file that another process has mapped. Its rows then stand twice, and are read once.
            segment.unmap()
            with suppress(PermissionError):
                segment.path.unlink(missing_ok=True)

    def _write_segment(
        self, keys: list[str], loaders: Mapping[str, Callable[[], Timeline]], advance: Callable[[float], None]
    ) -> int:
        offsets, spans, edges = [], [], [0]
        with closing(Spool(self._folder)) as rows:
            for key in keys:
                timeline = loaders[key]()
                row_offsets, spreads = self._rule.offsets_and_spreads(unit_rows := unit(timeline.rows))
                # Divided here, so that one product gives the very curve that the localizer sees.
                rows.append((unit_rows / spreads[:, None]).astype(np.float32))
                offsets.append((row_offsets / spreads).astype(np.float32))
                spans.append(timeline.spans_seconds)
                edges.append(rows.shape[0])
                advance(1)
                if rows.shape[0] >= _ROWS_PER_SEGMENT:
                    break
            taken = keys[: len(spans)]
            path = self._folder / f"{fingerprint(taken)}.h5"
            small = {"keys": np.array(taken, "S"), "edges": np.array(edges), "offsets": np.concatenate(offsets)}
            write_arrays(path, FORMAT_VERSION, {**small, "spans_seconds": np.concatenate(spans), "rows": rows}, {})
        self._context.workspace.manifest.record("index", path.stem, "done", stamp(path.stat()))
        return len(taken)
