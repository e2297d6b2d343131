"""Describes a video or a sound file: its length, its streams and its embedded subtitles."""

from codecs import BOM_UTF16_BE
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from fractions import Fraction

import av
from av.container import InputContainer
from av.stream import Disposition

from extractors.errors import VideoError
from extractors.video.decoding.index import read_index
from extractors.video.decoding.opening import open_container, pictures_in, read_head, sounds_in
from extractors.video.decoding.source import Source, check_duration
from extractors.video.decoding.timestamps import packet_span, read_packets
from extractors.video.decoding.truncation import may_end_early
from extractors.video.editing import MediaInfo, Subtitle, from_substation
from extractors.video.messages import MediaFile, VideoInfo

Media = Source | MediaFile
"""A video, or a file of sound alone, with or without cover art."""

# The others, such as a DVD's, are pictures of text.
_TEXT_CODECS = ("subrip", "srt", "ass", "ssa", "webvtt", "mov_text", "text")
_ASS_FIELDS_BEFORE_TEXT = 8
# The first two outlast an export, which sets the creation time anew.
_DATE_TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "creation_time", "date")


def open_media(file: MediaFile) -> Media:
    read_head(file.path)
    with open_container(file.path) as container:
        is_sound = container.streams.audio and not pictures_in(container)
    return file if is_sound else Source(file)


def reopen_media(info: MediaInfo) -> Media:
    """For a request that is about another file, so an error names this one."""
    try:
        return Source(MediaFile(info.path, float(info.frame_rate))) if info.frame_rate else MediaFile(info.path)
    except VideoError as error:
        raise VideoError(f"{info.path}: {error}") from error


def origin_seconds(media: Media, container: InputContainer) -> float:
    """Where our clock starts, on the file's own."""
    return media.origin_seconds if isinstance(media, Source) else (container.start_time or 0) / av.time_base


def probe(file: MediaFile) -> Iterator[VideoInfo]:
    source = Source(file)
    yield replace(source.info, duration_seconds=_duration(source)) if source.length_needs_measuring else source.info


def describe_media(file: MediaFile, with_subtitles: bool) -> Iterator[MediaInfo]:
    media = open_media(file)
    picture = media.info if isinstance(media, Source) else None
    with open_container(file.path) as container:
        sounds, (timecode, is_proprietary) = sounds_in(container), _timecode(file, container, picture)
        sample_rate = sounds[0].sample_rate if sounds else 0
        # A Broadcast WAV counts samples since midnight.
        start_samples = int(text) if (text := container.metadata.get("time_reference", "")).isdecimal() else 0
        subtitles = _subtitles(container, origin_seconds(media, container)) if with_subtitles else []
        yield MediaInfo(
            path=file.path,
            # Matroska states the length of its longest stream, which may be the subtitles.
            duration_seconds=_duration(media, measure=bool(subtitles)),
            frame_rate=_exact_rate(picture.frames_per_second) if picture else None,
            size=(picture.width, picture.height) if picture else None,
            timecode=timecode,
            timecode_is_proprietary=is_proprietary,
            start_seconds=Fraction(start_samples, sample_rate or 1),
            channels=sounds[0].channels if sounds else 0,
            sample_rate=sample_rate,
            sound_tracks=len(sounds),
            is_transparent_or_cropped=isinstance(media, Source) and (media.has_alpha or media.is_cropped),
            recorded=_recorded(container),
            subtitles=subtitles,
        )


def _recorded(container: InputContainer) -> str | None:
    tags = {key.lower(): value for key, value in container.metadata.items()}
    for key in _DATE_TAGS:
        # A camera whose clock was never set writes its format's epoch.
        with suppress(ValueError):
            if 1970 < (time := datetime.fromisoformat(tags.get(key, "").strip())).year < 3000:
                return time.isoformat(timespec="seconds")
    return None


def _duration(media: Media, measure: bool = False) -> float:
    if isinstance(media, Source):
        stated = None if measure or media.length_needs_measuring else media.info.duration_seconds
        if stated and may_end_early(media, stated) and (index := read_index(media)).promised_seconds:
            return index.duration_seconds
        return stated or read_index(media).duration_seconds
    # Sound is always measured, since the header of an MP3 or of a browser's recording may have a guess or nothing.
    with open_container(media.path) as container:
        origin, packets = origin_seconds(media, container), read_packets(container, container.streams.audio[0])
        duration = max((packet_span(packet, origin)[1] for packet in packets), default=0.0)
    check_duration(duration)
    return duration


def _subtitles(container: InputContainer, zero_seconds: float) -> list[list[Subtitle]]:
    """The default stream first. Forced ones are left out, as they hold only the few lines in a foreign language."""
    streams = [
        stream
        for stream in container.streams.subtitles
        if stream.codec_context is not None and stream.codec_context.name in _TEXT_CODECS
        if not stream.disposition & Disposition.forced
    ]
    streams.sort(key=lambda stream: not stream.disposition & Disposition.default)
    found: dict[int, list[Subtitle]] = {stream.index: [] for stream in streams}
    # The picture's packets are asked for too, so that the heart beats through a long stretch without subtitles.
    for packet in read_packets(container, *streams, *container.streams.video) if streams else ():
        if packet.stream.index in found:
            found[packet.stream.index].append((*packet_span(packet, zero_seconds), _text(packet)))
    return list(found.values())


def _text(packet: av.Packet) -> str:
    """As it is stored. FFmpeg's decoders take "i<n and n>0" for a tag, and make markup of a backslash."""
    data, codec = bytes(packet), packet.stream.codec_context.name
    if codec == "mov_text":  # The text follows its length.
        data = data[2 : 2 + int.from_bytes(data[:2])]
    text = data.decode("utf-16" if data.startswith(BOM_UTF16_BE) else "utf-8", errors="replace")
    return from_substation(text.split(",", _ASS_FIELDS_BEFORE_TEXT)[-1]) if codec in ("ass", "ssa") else text


def _exact_rate(frames_per_second: float) -> Fraction:
    """Files round the NTSC rates in many ways, such as 29.97 and 23.98."""
    ntsc = Fraction(round(frames_per_second) * 1000, 1001)
    if abs(frames_per_second - ntsc) < ntsc / 4000:
        return ntsc
    return Fraction(frames_per_second).limit_denominator(100_000)


def _timecode(file: MediaFile, container: InputContainer, picture: VideoInfo | None) -> tuple[str | None, bool]:
    """Also whether it is proprietary. FFmpeg copies a standard track's timecode to the picture or the whole file."""
    standard = [*(stream.metadata for stream in container.streams if stream.type != "data"), container.metadata]
    for number, tags in enumerate([*standard, *(stream.metadata for stream in container.streams.data)]):
        for timecode in (value for key, value in tags.items() if key.lower() == "timecode"):
            return timecode, number >= len(standard)
    # FFmpeg gives no tag for drop-frame at a rate that has none. The track's one packet is the first frame's number.
    for track in (stream for stream in container.streams.data if stream.frames == 1):
        with open_container(file.path) as other:
            data = bytes(next(read_packets(other, other.streams[track.index]), b""))
        if len(data) == 4 and picture:
            seconds, frames = divmod(int.from_bytes(data), max(1, round(picture.frames_per_second)))
            return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{frames:02}", False
    return None, False
