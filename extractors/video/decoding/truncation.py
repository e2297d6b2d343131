"""Detects a truncated file without decoding it."""

import os
from contextlib import suppress
from typing import BinaryIO

import av

from extractors.video.decoding.replies import heartbeat
from extractors.video.decoding.source import Source

_TRANSPORT_PACKET_BYTES = (188, 192, 204)


def may_end_early(source: Source, stated_seconds: float) -> bool:
    """Whether no frame lies near the end that the header states. Only the last key frame's packets are read."""
    if not source.seekable:
        return False
    with source.open() as (container, stream), suppress(av.FFmpegError):
        container.seek(round((source.origin_seconds + stated_seconds) / source.tick_seconds), stream=stream)
        return all(source.seconds(packet.pts) < stated_seconds - 0.5 for packet in source.packets(container, stream))
    return True


def ends_abruptly(source: Source) -> bool:
    size = source.path.stat().st_size
    if source.container == "mpegts":  # It is made of packets of one size.
        return all(size % packet_bytes for packet_bytes in _TRANSPORT_PACKET_BYTES)
    if source.container == "matroska" and source.info.duration_seconds is None:
        with source.path.open("rb") as file:
            while file.tell() < size:
                heartbeat()
                # Step over an element, or into it if its size was left open, as in a live recording.
                name, length = _read_number(file), _read_number(file)
                if name is None or length is None:
                    return True
                file.seek(length, os.SEEK_CUR)
            return file.tell() > size
    return False


def _read_number(file: BinaryIO) -> int | None:
    """A number whose leading zeros count the bytes that follow the first. All ones means "unknown", given as 0."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    data = first + file.read(length - 1)
    if length > 8 or len(data) < length:
        return None
    all_ones = (1 << 7 * length) - 1
    return (int.from_bytes(data) & all_ones) % all_ones
