"""Cuts and joins without encoding again: the packets are copied, from the key frame before each start."""

import heapq
import itertools
import math
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.stream import Stream

from extractors.errors import VideoError
from extractors.video.decoding.audio import SoundTrack
from extractors.video.decoding.media import Media, reopen_media
from extractors.video.decoding.opening import open_container, sounds_in
from extractors.video.decoding.sound import sound_packets
from extractors.video.decoding.source import Source
from extractors.video.decoding.timestamps import REORDER_FRAMES
from extractors.video.decoding.transcode import TICKS_PER_SECOND, open_output
from extractors.video.editing import MediaInfo, Piece
from extractors.video.messages import MediaFile

# A seek may land after its target. Each retry aims this much earlier, and the last reads from the file's start.
_MARGINS_SECONDS = (0.0, 10.0, 100.0, math.inf)
_CONTAINERS_WITH_DISPLAY_TIMES = ("mov", "matroska", "mpegts", "flv")
_ENCODE_INSTEAD = "Leave out copying, and it is encoded again."


@dataclass(frozen=True)
class _Cut:
    source: Media
    start_seconds: float
    end_seconds: float
    # Where reading starts, and from there the time and the length of each picture packet to copy, by its number.
    seek_seconds: float = 0.0
    frames: tuple[tuple[int, float, float], ...] = ()


def copy(destination: MediaFile, temporary: Path, pieces: Sequence[Piece]) -> Iterator[float]:
    sources = {media: reopen_media(media) for media in dict.fromkeys(piece.media for piece in pieces)}
    _check_alike(list(sources.values()))
    cuts = [_plan(sources[piece.media], piece, follows=number > 0) for number, piece in enumerate(pieces)]
    # What to add to a source's times. Frames that the first one hides before its start stay before 0.
    shifts = [-max(0.0, cuts[0].start_seconds)]
    for before, cut in itertools.pairwise(cuts):
        shifts.append(shifts[-1] + before.end_seconds - cut.start_seconds)
    shown = [_ticks(time + shift) for cut, shift in zip(cuts, shifts, strict=True) for _, time, _ in cut.frames]
    stamps = zip(shown, _decoding_times(shown), strict=True)

    with open_output(temporary, destination.path.suffix.lower()) as output:
        picture, reshaping, sounds = _add_streams(output, cuts[0].source)
        copiers = [_SoundCopier(sound, number) for number, sound in enumerate(sounds)]
        for cut, shift in zip(cuts, shifts, strict=True):
            tracks = [_picture_packets(cut, picture, stamps, reshaping)] if picture else []
            tracks += [copier.packets(cut, shift) for copier in copiers]
            for packet in heapq.merge(*tracks, key=lambda packet: packet.dts or 0):
                output.mux(packet)
            yield max(0.0, cut.start_seconds)


def repackage(file: MediaFile, temporary: Path) -> Iterator[float]:
    """The whole picture as it is, in an MP4. The sound is encoded again, unless it is one track of AAC."""
    source = Source(file)
    whole = Piece(MediaInfo(file.path, math.inf, Fraction(source.info.frames_per_second)), 0.0, math.inf)
    with open_container(file.path) as container:
        codecs = [sound.codec_context.codec.canonical_name for sound in sounds_in(container)]
    if codecs in ([], ["aac"]):
        yield from copy(MediaFile(file.path.with_suffix(".mp4")), temporary, [whole])
        return
    cut = _plan(source, whole, follows=False)
    shown = [_ticks(time) for _, time, _ in cut.frames]
    with open_output(temporary, ".mp4") as output:
        track = SoundTrack(output, "aac")
        track.play(source, 0.0)
        picture, reshaping, _ = _add_streams(output, source, with_sound=False)
        assert picture is not None
        for packet in _picture_packets(cut, picture, zip(shown, _decoding_times(shown), strict=True), reshaping):
            track.write_until((packet.dts or 0) / TICKS_PER_SECOND)
            output.mux(packet)
        track.write_until(cut.end_seconds)
        track.finish()


def _check_alike(sources: Sequence[Media]) -> None:
    first, *others = map(_encoding, sources)
    for source, other in zip(sources[1:], others, strict=True):
        if difference := next((name for name in first if first[name] != other.get(name)), None):
            raise VideoError(
                f"{sources[0].path} and {source.path} differ in {difference}, so they can't be joined by copying. "
                + _ENCODE_INSTEAD
            )


def _encoding(source: Media) -> dict[str, object]:
    """All that a file states once for a whole stream."""
    facts: dict[str, object] = {"picture codec": None}
    with open_container(source.path) as container:
        if isinstance(source, Source):
            codec = container.streams[source.stream_index].codec_context
            facts = {
                "picture codec": source.info.codec,
                "size": source.stored_size,
                "rotation or colour": (source.display, source.info.pixel_format),
                "their encoders' settings": codec.extradata,
            }
        sounds = sounds_in(container)
        return facts | {"sound": [(s.name, s.sample_rate, s.channels, s.codec_context.extradata) for s in sounds]}


def _plan(source: Media, piece: Piece, follows: bool) -> _Cut:
    if not isinstance(source, Source):
        return _Cut(source, piece.start_seconds, min(piece.end_seconds, piece.media.duration_seconds))
    if source.stamps_shuffled and source.container not in _CONTAINERS_WITH_DISPLAY_TIMES:
        raise VideoError(
            f"{source.path} doesn't say when its frames are shown, so it can't be copied. {_ENCODE_INSTEAD}"
        )
    # A table gives times to a millisecond.
    start, end = piece.start_seconds + 0.001, piece.end_seconds - 0.001
    for margin in _MARGINS_SECONDS:
        seek_seconds = start - margin
        frames: list[tuple[int, float, float]] = []
        needed, stands_alone = 0, False
        for number, packet in enumerate(_read_from(source, seek_seconds)):
            time = source.seconds(packet.pts)
            if packet.is_keyframe and time <= start:
                frames, needed, stands_alone = [], 1, not follows or _resets_decoder(packet, source.info.codec)
            # Frames that are stored after a key frame and shown before it depend on what was cut off.
            if needed and (not frames or time > frames[0][1]):
                length = (packet.duration or 0) * source.tick_seconds or 1 / source.info.frames_per_second
                frames.append((number, time, length))
                needed = len(frames) if time < end else needed
            if time > end and (not needed or len(frames) > needed + REORDER_FRAMES):
                break
        if frames:
            break
    else:
        raise VideoError(f"{source.path} has no key frame before {piece.start_seconds:g} s. {_ENCODE_INSTEAD}")
    if not stands_alone:
        raise VideoError(
            f"{source.path} has open GOPs: its key frames depend on what precedes them, so it can't be joined by "
            f"copying. {_ENCODE_INSTEAD}"
        )
    # A needed frame may depend on a later one. The frames between the two are kept too, or the picture would jump.
    latest = max(time for _, time, _ in frames[:needed])
    while any(time < latest for _, time, _ in frames[needed:]):
        latest, needed = max(latest, frames[needed][1]), needed + 1
    _, time, length = max(frames[:needed], key=lambda frame: frame[1])
    end = min((time for _, time, _ in frames[needed:]), default=time + length)
    if len(frames) == needed and end < piece.end_seconds:
        end = min(piece.end_seconds, source.end_seconds(end))
    return _Cut(source, frames[0][1], end, seek_seconds, tuple(frames[:needed]))


def _read_from(source: Source, seconds: float) -> Generator[av.Packet, None, None]:
    with source.open() as (container, stream):
        if source.seekable and seconds > 0:
            with suppress(av.FFmpegError):  # Reading from the start gives the same packets.
                container.seek(round((source.origin_seconds + seconds) / source.tick_seconds), stream=stream)
        yield from source.packets(container, stream)


def _resets_decoder(packet: av.Packet, codec: str) -> bool:
    """In H.264 and HEVC, only an IDR picture may follow the frames of another recording."""
    if codec not in ("h264", "hevc"):
        return True
    data, header = bytes(packet), packet.stream.codec_context.extradata or b""
    if header.startswith(b"\1"):  # Each unit follows its length, and not a start code.
        prefix, starts, position = (header[4 if codec == "h264" else 21] & 3) + 1, [], 0
        while position + prefix < len(data):
            starts.append(position + prefix)
            position += prefix + int.from_bytes(data[position : position + prefix])
    else:
        starts = [match.end() for match in re.finditer(b"\0\0\1(?=.)", data, re.DOTALL)]
    return any(data[start] & 31 == 5 if codec == "h264" else data[start] >> 1 in (19, 20) for start in starts)


def _decoding_times(shown: Sequence[int]) -> list[int]:
    """Rising times, none after its frame is shown. Matroska stores none, and those of two cuts could overlap."""
    rising = np.sort(shown)
    return (rising - np.max(rising - shown, initial=0)).tolist()


def _add_streams(
    output: OutputContainer, source: Media, with_sound: bool = True
) -> tuple[Stream | None, BitStreamFilterContext | None, list[Stream]]:
    """The picture's stream, the filter that its packets need, and the sound's streams."""
    with open_container(source.path) as container:
        picture = container.streams[source.stream_index] if isinstance(source, Source) else None
        originals, reshaping = [*([picture] if picture else []), *(sounds_in(container) if with_sound else [])], None
        codecs = " and ".join(stream.codec_context.codec.canonical_name for stream in originals)
        try:
            copies = [output.add_stream_from_template(stream, opaque=True) for stream in originals]
            if isinstance(picture, av.VideoStream) and isinstance(copies[0], av.VideoStream):
                copies[0].time_base = Fraction(1, TICKS_PER_SECOND)
                reshaping = _keep_aspect(picture, copies[0])
                # Apple's players take HEVC only under this tag, which FFmpeg doesn't choose by itself.
                if picture.codec_context.codec_tag == "hvc1" and output.format.name in ("mp4", "mov"):
                    copies[0].codec_context.codec_tag = "hvc1"
            output.start_encoding()
        except ValueError as error:
            raise VideoError(
                f"this kind of file can't hold the {codecs} of {source.path}. Try a name that ends in .mov or .mkv. "
                "Or leave out copying, and it is encoded again."
            ) from error
    return (copies[0], reshaping, copies[1:]) if picture else (None, None, copies)


def _keep_aspect(picture: av.VideoStream, copy: av.VideoStream) -> BitStreamFilterContext | None:
    """Where the container states the pixels' shape. PyAV can't state it in Matroska, so there it goes in the stream."""
    aspect, codec = picture.sample_aspect_ratio or Fraction(1), picture.codec_context.codec.canonical_name
    if aspect == (picture.codec_context.sample_aspect_ratio or 1):
        return None
    reshaping = None
    if copy.container.format.name in ("matroska", "webm"):
        if codec not in ("h264", "hevc"):
            raise VideoError(f"a copy of this kind would be distorted. Try a name that ends in .mp4. {_ENCODE_INSTEAD}")
        reshaping = BitStreamFilterContext(f"{codec}_metadata=sample_aspect_ratio={aspect}", picture, copy)
    copy.codec_context.sample_aspect_ratio = aspect
    return reshaping


def _picture_packets(
    cut: _Cut, stream: Stream, stamps: Iterator[tuple[int, int]], reshaping: BitStreamFilterContext | None
) -> Iterator[av.Packet]:
    assert isinstance(cut.source, Source)
    with closing(_read_from(cut.source, cut.seek_seconds)) as packets:
        numbered = enumerate(packets)
        for wanted, _, length in cut.frames:
            packet = next(packet for number, packet in numbered if number == wanted)
            packet = reshaping.filter(packet)[0] if reshaping else packet
            yield _moved(packet, stream, *next(stamps), length)


class _SoundCopier:
    """Sound comes in packets that a cut can't split. They are laid end to end, within half a packet of the picture."""

    def __init__(self, stream: Stream, number: int) -> None:
        self._stream, self._number = stream, number
        self._end_seconds = 0.0
        self._last_stamp = -math.inf

    def packets(self, cut: _Cut, shift: float) -> Iterator[av.Packet]:
        with open_container(cut.source.path) as container:
            index, nudge = sounds_in(container)[self._number].index, None
        for packet, origin in sound_packets(cut.source, index, cut.start_seconds):
            time = float((packet.pts or 0) * packet.time_base) - origin
            length = float((packet.duration or 0) * packet.time_base)
            if time + length / 2 >= cut.end_seconds:
                return
            if nudge is None:
                if time + shift + length / 2 < self._end_seconds:
                    continue
                gap = time + shift - self._end_seconds
                nudge = -gap if gap < length else 0.0
            if (stamp := _ticks(time + shift + nudge)) > self._last_stamp:
                self._last_stamp, self._end_seconds = stamp, time + shift + nudge + length
                yield _moved(packet, self._stream, stamp, stamp, length)


def _moved(packet: av.Packet, stream: Stream, shown: int, decoded: int, length_seconds: float) -> av.Packet:
    packet.stream, packet.time_base = stream, Fraction(1, TICKS_PER_SECOND)
    packet.pts, packet.dts, packet.duration = shown, decoded, _ticks(length_seconds)
    return packet


def _ticks(seconds: float) -> int:
    return round(seconds * TICKS_PER_SECOND)
