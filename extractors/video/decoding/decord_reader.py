"""Chosen frames through decord, for the files that it is known to get right."""

import importlib.util
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from typing import IO

import av
import numpy as np

from extractors.errors import VideoError
from extractors.video.decoding.display import DecodedFrame
from extractors.video.decoding.index import FrameIndex
from extractors.video.decoding.replies import heartbeat
from extractors.video.decoding.source import THREADS, Source, Watcher

_MAX_FILE_BYTES = 32_000_000
_MAX_FRAMES = 10_000
_MAX_PIXELS = 1920 * 1088
# It converts each frame that is looked at to RGB at full size, which at 720p costs as much as decoding it.
_MAX_PIXELS_OF_EVERY_FRAME = 640 * 480
_MAX_GOP_FRAMES = 600


def decord_objection(source: Source, index: FrameIndex) -> str | None:
    """Why decord can't be trusted with this file, if there is a reason."""
    if importlib.util.find_spec("decord") is None:
        return "it is not installed, and has no build for some platforms"
    info, width = source.info, source.stored_size[1]
    traits = {
        f"a container other than MP4 or MOV ({info.container})": source.container != "mov",
        f"a codec other than H.264 ({info.codec})": info.codec != "h264",
        f"a pixel format other than yuv420p ({info.pixel_format})": info.pixel_format != "yuv420p",
        "more than one picture stream": source.picture_streams > 1,
        "a late start": source.origin_seconds != 0 or source.lead_seconds > 0,
        "no presentation timestamps": source.stamps_shuffled,
        "a rotation or mirroring": not source.display.upright,
        # It pads lines to 32 pixels, and takes a padding of a third or more for a fourth channel.
        "very narrow frames": 3 * (-width % 32) >= width,
        "a crop at the left or by the container": source.is_cropped,
        "interlacing": source.interlaced,
        "a name that is not valid Unicode": any("\ud800" <= character <= "\udfff" for character in str(source.path)),
    }
    trait = next((name for name, present in traits.items() if present), index.irregularity)
    return trait and f"it is not reliable on a file with {trait}"


def small_enough_for_decord(source: Source, index: FrameIndex, every_frame: bool) -> bool:
    """While decord waits for a frame it queues the rest of the file, so its memory and time grow with the file."""
    return bool(
        source.path.stat().st_size <= _MAX_FILE_BYTES
        and len(index.packets) <= _MAX_FRAMES
        and math.prod(source.stored_size) <= (_MAX_PIXELS_OF_EVERY_FRAME if every_frame else _MAX_PIXELS)
        and (index.packets - index.key_packets).max() < _MAX_GOP_FRAMES
    )


def read_with_decord(
    source: Source,
    index: FrameIndex,
    wanted: np.ndarray,
    fit: Callable[[DecodedFrame], DecodedFrame],
    watch: Watcher | None,
) -> Iterator[DecodedFrame]:
    """One picture for each of the rising frame numbers, made small by `fit` as soon as it is read.

    `watch` is shown every frame.
    """
    # After av, never before: decord loads its own FFmpeg globally, and av would then lose codecs.
    import decord

    # Only its log tells of a frame that the decoder has patched up.
    decord.logging.set_level(decord.logging.INFO)
    (log := _error_log()).truncate(0)
    # Without fault_tol=0, decord hands out an earlier frame in place of a damaged one and says nothing.
    reader = decord.VideoReader(str(source.path), num_threads=THREADS, fault_tol=0)
    # Its float32 times are too coarse to pick frames by, but they do show whether it numbers them as the index does.
    if len(reader) != len(index.times_seconds) or not np.allclose(
        reader.get_frame_timestamp(wanted)[:, 0], index.times_seconds[wanted], rtol=1e-6, atol=1e-3
    ):
        raise VideoError("decord counts this file's frames wrongly. Choose the decoder auto or pyav.")

    def read(number: int) -> DecodedFrame:
        heartbeat()
        pixels = reader[number].asnumpy()
        if pixels.shape != (*source.stored_size, 3):
            raise VideoError("decord gives this file's frames the wrong shape. Choose the decoder auto or pyav.")
        time = float(index.times_seconds[number])
        if watch:
            watch(time, av.VideoFrame.from_numpy_buffer(pixels, format="rgb24"))
        return DecodedFrame(time, pixels, source.stored_size)

    # Left alone, decord decodes on and keeps every frame at full size, and only a seek stops it. So it is never left
    # alone while the caller waits: a whole GOP is read, and then a seek throws away nothing that is still needed.
    numbers = np.arange(len(reader)) if watch else wanted
    is_wanted = np.isin(np.arange(len(reader)), wanted)
    for gop in np.split(numbers, np.flatnonzero(np.diff(index.key_packets[numbers])) + 1):
        every = zip(gop, map(read, gop.tolist()), strict=True)
        pictures = [fit(picture) for number, picture in every if is_wanted[number]]
        reader.seek(0)
        log.seek(0)
        source.damaged_packets = len(set(re.findall(rb"concealing .* frame", log.read())))
        yield from pictures


@cache
def _error_log() -> IO[bytes]:
    """What this process writes to stderr from now on, which nothing else reads."""
    log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
    os.dup2(log.fileno(), 2)
    return log
