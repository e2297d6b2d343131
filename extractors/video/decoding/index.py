"""Every frame's time, from one pass over the file without decoding. Both decoders pick their frames from it."""

from array import array
from dataclasses import dataclass

import av
import numpy as np

from extractors.errors import VideoError
from extractors.video.decoding.source import Source, check_duration
from extractors.video.decoding.timestamps import SPARSE_SECONDS, packet_span

# Headers are loose about the last frame or two, so a smaller shortfall proves nothing.
_SHORTFALL_SECONDS = 0.25
_H264_IDR_SLICE, _H264_SEQUENCE_PARAMETERS = 5, 7


@dataclass(frozen=True)
class FrameIndex:
    # Of each shown frame, in rising order.
    times_seconds: np.ndarray
    # For each shown frame, the number of its packet in the file, and of the key frame that its decoding starts from.
    packets: np.ndarray
    key_packets: np.ndarray
    duration_seconds: float
    # The length that the header gives, if the file ends before it.
    promised_seconds: float | None
    # Why the n-th packet may not simply be one more frame like the first, if there is a reason.
    irregularity: str | None
    # In a program stream, a frame that starts in the same packet as the one before has no timestamp.
    unstamped_frames: int


def read_index(source: Source) -> FrameIndex:
    stamps, durations, keys, hidden = array("q"), array("q"), array("b"), array("b")
    irregularity = None
    others_end_seconds, unstamped = 0.0, 0
    with source.open() as (container, stream):
        # Matroska and FLV state only the length of their longest stream, which may be the sound.
        length_is_shared = source.container in ("matroska", "flv")
        is_mp4_h264 = source.container == "mov" and source.info.codec == "h264"
        header = bytes(stream.codec_context.extradata or b"")
        others = [other for other in container.streams if length_is_shared and other.index != stream.index]
        for packet in source.packets(container, stream, *others):
            if packet.stream.index != stream.index:
                others_end_seconds = max(others_end_seconds, packet_span(packet, source.origin_seconds)[1])
                continue
            stamps.append(packet.pts or 0)
            durations.append(packet.duration or 0)
            keys.append(packet.is_keyframe)
            hidden.append(packet.is_discard)
            unstamped += source.container == "mpeg" and packet.pos is None
            if is_mp4_h264 and irregularity is None:
                irregularity = _h264_irregularity(packet, header)

    times = np.asarray(stamps) * source.tick_seconds - source.origin_seconds
    shown = np.flatnonzero(~np.asarray(hidden, dtype=bool) & (times >= 0))
    if not len(shown):
        raise VideoError("no frame has a usable time: the file is damaged.")
    shown_times, first_of_each = np.unique(times[shown], return_index=True)
    packets = shown[first_of_each]
    if len(packets) < len(times):
        irregularity = "hidden or doubled frames, as after a lossless trim"

    usual_seconds = float(np.median(np.diff(shown_times))) if len(packets) > 1 else 1 / source.info.frames_per_second
    # An AVI's packets last one tick each, whatever follows them.
    last_seconds = 0.0 if source.container == "avi" else durations[packets[-1]] * source.tick_seconds
    duration = float(shown_times[-1]) + (last_seconds or usual_seconds)
    stated = source.info.duration_seconds or 0.0
    # An MP4's packets last until the next is decoded. With B-frames, the last frame may so get another's long pause.
    if source.container == "mov" and last_seconds > SPARSE_SECONDS and shown_times[-1] < stated < duration:
        duration = stated
    cut_short = source.seekable and stated - max(duration, others_end_seconds) > _SHORTFALL_SECONDS + usual_seconds
    duration = duration if cut_short else source.end_seconds(duration)
    check_duration(duration)
    return FrameIndex(
        times_seconds=shown_times,
        packets=packets,
        key_packets=_key_packets(times, np.flatnonzero(np.asarray(keys)), packets),
        duration_seconds=duration,
        promised_seconds=stated if cut_short else None,
        irregularity="a missing end" if cut_short else irregularity,
        unstamped_frames=unstamped,
    )


def _key_packets(times: np.ndarray, keys: np.ndarray, packets: np.ndarray) -> np.ndarray:
    keys = np.union1d([0], keys)
    latest = np.searchsorted(keys, packets, side="right") - 1
    # In an open GOP, frames stored after a key frame but shown before it lean on the GOP before.
    leading = times[packets] < times[keys[latest]]
    return keys[np.maximum(latest - leading, 0)]


def _h264_irregularity(packet: av.Packet, header: bytes) -> str | None:
    """Walk the packet's length-prefixed units, which shows much without decoding."""
    if len(header) < 5 or header[0] != 1:
        return "an unusual H.264 header"
    if packet.has_sidedata("new_extradata"):
        return "a change of format in mid-stream"
    prefix, data = (header[4] & 3) + 1, memoryview(packet)
    position, restarts = 0, False
    while position < len(data):
        start = position + prefix
        position = start + int.from_bytes(data[position:start])
        if not start < position <= len(data):
            return "damaged data"
        kind = data[start] & 31
        restarts |= kind == _H264_IDR_SLICE
        if kind == _H264_SEQUENCE_PARAMETERS and bytes(data[start:position]) not in header:
            return "a change of format in mid-stream"
    return "open GOPs" if packet.is_keyframe and not restarts else None
