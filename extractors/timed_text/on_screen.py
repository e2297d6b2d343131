"""Text on screen, through RapidOCR. Only what has changed is read again, and a line lasts for as long as it stays."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import ExtractorError
from extractors.timed_text.lines import Line
from extractors.video import DecoderProcess
from extractors.video.messages import CELL_PIXELS, ScreenChange

Area = tuple[slice, slice]
"""Rows and columns of cells."""

# What keeps moving, such as a speaker or a scrolling page, is read this often, and once more when it stands still.
_MOVING_SECONDS = 3
# A line that is missed or covered for no longer than this counts as having stayed.
_GAP_SECONDS = 3
# Changes this many cells apart, down and across, are read together.
_JOINED_CELLS = (5, 9)
_LEAST_CONFIDENCE = 0.7
# Lines are looked for in a copy of this size, at a quarter of the cost for full HD, and then read at their own size.
_QUICK_SIDE_PIXELS, _FULL_SIDE_PIXELS = 960, 1920
# Where a line is lower than this in the copy, others may have been missed or merged, and the full size is searched.
_SMALL_LINE_PIXELS = 10


def check_installed() -> None:
    if find_spec("rapidocr") is None:
        raise ExtractorError('Text on screen needs the text extra: pip install ".[text]" in the project\'s folder.')


def _engine(detection_side_pixels: int, threads: int) -> Any:
    """It loads its models when it is first called."""
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.text_score": _LEAST_CONFIDENCE,
            # Frames are upright, and of a legible size already.
            "Global.use_cls": False,
            "Global.use_vertical_padding": False,
            "Det.limit_type": "max",
            "Det.limit_side_len": detection_side_pixels,
            # A batch is padded to its longest line, which on a processor costs more than it saves.
            "Rec.rec_batch_num": 1,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
            "EngineConfig.onnxruntime.intra_op_num_threads": threads,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        }
    )


class ScreenReader:
    def __init__(self, threads: int) -> None:
        check_installed()
        self._quick, self._thorough = _engine(_QUICK_SIDE_PIXELS, threads), _engine(_FULL_SIDE_PIXELS, threads)

    def read(
        self, decoder: DecoderProcess, path: Path, duration_seconds: float, reached: Callable[[float], None]
    ) -> list[Line]:
        lines: list[Line] = []
        # Where in `lines` each text stands last, and what is on screen now.
        latest: dict[str, int] = {}
        shown: list[tuple[str, Area]] = []
        with closing(decoder.read_changes(path)) as changes:
            for seconds, pixels, changed in _areas_to_read(changes, reached):
                area = _with_whole_lines(changed, [place for _, place in shown])
                before = {text for text, _ in shown}
                shown = [line for line in shown if not _overlap(area, line[1])] + self._lines_in(pixels, area)
                for text in before - {text for text, _ in shown}:
                    line = lines[latest[text]]
                    lines[latest[text]] = line._replace(end_seconds=max(seconds, line.start_seconds + 1))
                for text in dict.fromkeys(text for text, _ in shown if text not in before):
                    if text in latest and seconds - lines[latest[text]].end_seconds <= _GAP_SECONDS:
                        lines[latest[text]] = lines[latest[text]]._replace(end_seconds=duration_seconds)
                    else:
                        latest[text] = len(lines)
                        lines.append(Line(seconds, duration_seconds, text))
        return lines

    def _lines_in(self, pixels: np.ndarray, area: Area) -> list[tuple[str, Area]]:
        # A margin, since the detector misses letters that touch the edge.
        rows, columns = (slice(max(0, side.start - 1) * CELL_PIXELS, (side.stop + 1) * CELL_PIXELS) for side in area)
        crop = np.ascontiguousarray(pixels[rows, columns, ::-1])
        found, scale = self._quick(crop), _QUICK_SIDE_PIXELS / max(crop.shape)
        heights = np.ptp(found.boxes[:, :, 1], axis=1) if getattr(found, "txts", None) else np.array([np.inf])
        if scale < 1 and heights.min() * scale < _SMALL_LINE_PIXELS:
            found = self._thorough(crop)
        lines = []
        texts = getattr(found, "txts", None)
        for text, corners in zip(texts, found.boxes, strict=True) if texts else ():
            cells = (corners + np.array([columns.start, rows.start])) / CELL_PIXELS
            (left, top), (right, bottom) = cells.min(axis=0), cells.max(axis=0)
            # The detector's box is loose, and would tie each line to those above and below it.
            inset = min(bottom - top, right - left) / 4
            place = slice(int(top + inset), int(bottom - inset) + 1), slice(int(left), int(right) + 1)
            # What lies in the margin alone is a piece of a line that is known. A lone letter is mostly an icon.
            if _overlap(area, place) and sum(map(str.isalnum, text)) > (0 if text.isdecimal() else 1):
                lines.append((" ".join(text.split()), place))
        return lines


def _areas_to_read(
    changes: Iterable[ScreenChange], reached: Callable[[float], None]
) -> Iterator[tuple[float, np.ndarray, Area]]:
    """Each with its frame, and the time from which it has looked like that."""
    unread = None
    for change in changes:
        now = change.start_seconds
        if unread is None:
            unread = np.zeros_like(change.cells)
            read_at, changed_at = np.full((2, *unread.shape), -np.inf)
        if change.pixels is not None:
            pixels = change.pixels
        unread |= change.cells
        changed_at[change.cells] = now
        for area in _areas(unread):
            if not unread[area].any():
                continue
            if not change.cells[area].any() or now - read_at[area][unread[area]].min() >= _MOVING_SECONDS:
                yield float(changed_at[area].max()), pixels, area
                read_at[area], unread[area] = now, False
        reached(now)
    for area in _areas(unread) if unread is not None else ():
        yield float(changed_at[area].max()), pixels, area


def _areas(cells: np.ndarray) -> list[Area]:
    """A box around each group of cells, the largest first."""
    import cv2

    grown = cv2.dilate(cells.astype(np.uint8), np.ones(_JOINED_CELLS, np.uint8))
    boxes = cv2.connectedComponentsWithStats(grown)[2][1:, :4].tolist()
    boxes.sort(key=lambda box: (box[2] * box[3] < cells.size / 4, box[1], box[0]))
    return [(slice(top, top + height), slice(left, left + width)) for left, top, width, height in boxes]


def _with_whole_lines(area: Area, lines: list[Area]) -> Area:
    """Grown until it cuts through none of the lines."""
    while True:
        touched = [area, *(line for line in lines if _overlap(area, line))]
        rows, columns = (
            slice(min(side.start for side in sides), max(side.stop for side in sides))
            for sides in zip(*touched, strict=True)
        )
        if (rows, columns) == area:
            return area
        area = rows, columns


def _overlap(first: Area, second: Area) -> bool:
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(first, second, strict=True))
