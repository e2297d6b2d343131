"""Decodes some of a video's rows and not the rest. Any doubt about a file is an error: the full pass sorts it out."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from extractors.errors import VideoError
from extractors.recipe import Resize, Sampling
from extractors.video.decoding.index import FrameIndex, read_index
from extractors.video.decoding.pyav_reader import read_skipping
from extractors.video.decoding.sampling import row_spans, shown_at
from extractors.video.decoding.source import Source
from extractors.video.decoding.truncation import ends_abruptly
from extractors.video.decoding.windows import fit_picture
from extractors.video.messages import MediaFile, RowList, Windows

# With longer runs between key frames, each round would decode most of the video.
_MOST_GOP_FRAMES = 1200


def list_rows(file: MediaFile, sampling: Sampling) -> Iterator[RowList]:
    source, index = _open(file, file.path.stat().st_mtime_ns)
    spans = row_spans(index.duration_seconds, sampling)
    key_packets = index.key_packets[shown_at(index.times_seconds, spans.mean(axis=1), source.rounding_seconds)]
    yield RowList(spans, np.diff(key_packets, prepend=-1) != 0)


def decode_rows(file: MediaFile, sampling: Sampling, resize: Resize, numbers: np.ndarray) -> Iterator[Windows]:
    source, index = _open(file, file.path.stat().st_mtime_ns)
    spans = row_spans(index.duration_seconds, sampling)[numbers]
    shown = shown_at(index.times_seconds, spans.mean(axis=1), source.rounding_seconds)
    # Below a frame a second, rows share a frame.
    frames, firsts = np.unique(shown, return_index=True)
    pictures = read_skipping(source, index, frames)
    for own_spans in np.split(spans, firsts[1:]):
        if (picture := next(pictures, None)) is None or source.damaged_packets:
            raise VideoError("some of its frames are damaged, or can't be decoded from their key frame.")
        pixels = fit_picture(source, resize, picture).pixels
        yield Windows(pixels[None], np.zeros((len(own_spans), 1), int), own_spans, np.array([picture.time_seconds]))


@lru_cache(maxsize=1)
def _open(file: MediaFile, changed_at: int) -> tuple[Source, FrameIndex]:
    """Kept for the next round, since the index takes a pass over the whole file."""
    source = Source(file)
    if source.counted_rate or source.stamps_shuffled or source.container == "mpeg":
        raise VideoError("its frames have no sure times of their own.")
    index = read_index(source)
    if index.promised_seconds or ends_abruptly(source):
        raise VideoError("it is truncated.")
    if (index.packets - index.key_packets).max() > _MOST_GOP_FRAMES:
        raise VideoError("its key frames are too far apart.")
    return source, index
