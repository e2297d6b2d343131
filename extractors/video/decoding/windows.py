"""Decodes the window of frames for each feature row, and yields the windows in chunks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from extractors.errors import VideoError
from extractors.recipe import Resize, Sampling
from extractors.video.decoding.decord_reader import decord_objection, read_with_decord, small_enough_for_decord
from extractors.video.decoding.display import DecodedFrame
from extractors.video.decoding.index import FrameIndex, read_index
from extractors.video.decoding.pyav_reader import read_at, read_with_pyav
from extractors.video.decoding.resizing import centre_crop, scaled_size
from extractors.video.decoding.sampling import row_spans, shown_at, window_times
from extractors.video.decoding.shot_boundaries import ShotDetector
from extractors.video.decoding.source import Source
from extractors.video.decoding.timestamps import SPARSE_SECONDS
from extractors.video.decoding.truncation import ends_abruptly
from extractors.video.formats import ASSUMED_FRAME_RATE_WARNING
from extractors.video.messages import Decoded, DecoderName, MediaFile, UsingDecord, Windows

_CHUNK_BYTES = 8 << 20
# Few, so that the backbone starts on a short video while the rest of it is decoded.
_CHUNK_ROWS = 8


def decode(
    file: MediaFile, sampling: Sampling, resize: Resize, find_shots: bool, decoder: DecoderName, first_row: int
) -> Iterator[UsingDecord | Windows | Decoded]:
    source = Source(file)
    index = read_index(source)
    objection = decord_objection(source, index)
    if objection and decoder == "decord":
        raise VideoError(f"decord can't be used: {objection}. Choose the decoder auto or pyav.")
    use_decord = decoder == "decord" or (
        decoder == "auto" and not objection and small_enough_for_decord(source, index, find_shots)
    )
    if use_decord:
        yield UsingDecord()

    duration = index.duration_seconds
    spans = row_spans(duration, sampling)
    numbers = shown_at(index.times_seconds, window_times(spans, sampling), source.rounding_seconds)
    # The last frame is always read, since only that shows that the video lasts as long as its index says.
    wanted = np.union1d(numbers[first_row:], [len(index.times_seconds) - 1])
    places = np.searchsorted(wanted, numbers)
    chunk_rows = _rows_per_chunk(source, sampling, resize)

    fit = partial(fit_picture, source, resize)
    detector = ShotDetector(source, index) if find_shots else None
    watch = detector.see if detector else None
    pictures = (
        read_with_decord(source, index, wanted, fit, watch)
        if use_decord
        else map(fit, read_with_pyav(source, index, wanted, watch))
    )
    held: dict[int, DecodedFrame] = {}
    read = 0
    for first in range(first_row, len(spans), chunk_rows):
        last = first + chunk_rows
        # Reading on through the next row shows whether the picture lasts to the end of this chunk.
        stop = places[first : last + 1].max() + 1 if last < len(spans) else len(wanted)
        held = {place: picture for place, picture in held.items() if place >= places[first].min()}
        while read < stop:
            held[read] = picture = next(pictures)
            read += 1
            if picture.video_end_seconds is not None:
                duration = picture.video_end_seconds
                spans = row_spans(duration, sampling)
        if first >= len(spans):
            break
        yield _windows(held, places[first : min(last, len(spans))], spans[first:last])
    warnings = _damage_warnings(source, index, duration)
    if source.rate_is_assumed:
        warnings += (f"the stream states no frame rate, so {ASSUMED_FRAME_RATE_WARNING}",)
    if index.unstamped_frames and duration > SPARSE_SECONDS * len(index.times_seconds):
        warnings += (f"{index.unstamped_frames} frames of this time-lapse have no timestamp, and may be misplaced",)
    cuts = _on_the_rows_side(detector.boundaries_seconds(), spans, source) if detector else None
    yield Decoded(file.path, duration, "decord" if use_decord else "pyav", warnings, cuts)


def decode_spans(file: MediaFile, spans: np.ndarray, resize: Resize) -> Iterator[Windows]:
    source = Source(file)
    for span, picture in zip(spans, read_at(source, read_index(source), spans.mean(axis=1)), strict=True):
        yield _windows({0: fit_picture(source, resize, picture)}, np.zeros((1, 1), int), span[None])


def _on_the_rows_side(cuts_seconds: np.ndarray, spans: np.ndarray, source: Source) -> tuple[float, ...]:
    """A row may take a frame that is due a rounding error after its centre. A cut at that frame moves to the centre."""
    centres = spans.mean(axis=1)
    before = centres[shown_at(centres, cuts_seconds, 0.0)]
    return tuple(np.where(np.abs(cuts_seconds - before) <= source.rounding_seconds, before, cuts_seconds).tolist())


def fit_picture(source: Source, resize: Resize, picture: DecodedFrame) -> DecodedFrame:
    # A video's frames may change shape, and without a crop to even them out they all take the first one's.
    stored_size = picture.stored_size if resize.crop else source.stored_size
    size = scaled_size(source.display.shown_size(*stored_size), resize.size)
    pixels = source.display.show(picture.pixels, size, resize.interpolation, resize.antialias)
    return replace(picture, pixels=np.array(centre_crop(pixels, resize.crop) if resize.crop else pixels, order="C"))


def _rows_per_chunk(source: Source, sampling: Sampling, resize: Resize) -> int:
    height, width = scaled_size((source.info.height, source.info.width), resize.size)
    frame_bytes = 3 * (resize.crop**2 if resize.crop else height * width)
    return max(1, min(_CHUNK_ROWS, _CHUNK_BYTES // (frame_bytes * sampling.frames_per_window)))


def _windows(held: dict[int, DecodedFrame], places: np.ndarray, spans: np.ndarray) -> Windows:
    # Told apart by time, not by place: in a damaged file one frame stands in for several.
    pictures = [held[place] for place in places.ravel().tolist()]
    times, firsts, indexes = np.unique([p.time_seconds for p in pictures], return_index=True, return_inverse=True)
    return Windows(np.stack([pictures[first].pixels for first in firsts]), indexes.reshape(places.shape), spans, times)


def _damage_warnings(source: Source, index: FrameIndex, duration: float) -> tuple[str, ...]:
    expected = index.promised_seconds or index.duration_seconds
    if duration < expected:
        share = int(100 * duration / expected)
        return (f"the file is truncated: only the first {duration:.1f} s of {expected:.1f} s ({share}%) decode",)
    if ends_abruptly(source):
        return (f"the file is truncated: the first {duration:.1f} s decode, and its full length is unknown",)
    if source.damaged_packets:
        return (f"the file is damaged: at least {source.damaged_packets} of its frames are missing or garbled",)
    return ()
