"""What a file holds beside its picture: whether it has sound, and its embedded subtitles."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import av
from av.container import InputContainer
from av.stream import Disposition
from av.subtitles.subtitle import AssSubtitle

from extractors.video.decoding.index import read_index
from extractors.video.decoding.opening import main_sound, open_container, read_head
from extractors.video.decoding.source import Source, check_duration
from extractors.video.decoding.timestamps import read_packets
from extractors.video.messages import Request
from extractors.video.track_messages import Streams, SubtitleStream

# The others, such as a DVD's, are pictures of text.
_TEXT_CODECS = ("subrip", "srt", "ass", "ssa", "webvtt", "mov_text", "text")
_ASS_FIELDS_BEFORE_TEXT = 8


def picture_of(request: Request, threads: int, heartbeat: Callable[[], None]) -> Source | None:
    """None for a file of sound alone, with or without cover art."""
    read_head(request.path)
    with open_container(request.path) as container:
        pictures = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        if container.streams.audio and not pictures:
            return None
    return Source(request.path, threads, heartbeat, request.frame_rate)


def origin_seconds(source: Source | None, container: InputContainer) -> float:
    """Where our clock starts, on the file's own."""
    return source.origin_seconds if source else (container.start_time or 0) / av.time_base


def read_streams(request: Request, threads: int, heartbeat: Callable[[], None]) -> Iterator[Streams]:
    source = picture_of(request, threads, heartbeat)
    with open_container(request.path) as container:
        has_sound = main_sound(container) is not None
        subtitles = _subtitles(container, origin_seconds(source, container), heartbeat)
    if source is None:
        duration = _sound_duration(request, heartbeat)
    elif source.length_needs_measuring or not source.info.duration_seconds or subtitles:
        # Matroska states the length of its longest stream, which may be the subtitles.
        duration = read_index(source).duration_seconds
    else:
        duration = source.info.duration_seconds
    yield Streams(duration, source is not None, has_sound, subtitles)


def _sound_duration(request: Request, heartbeat: Callable[[], None]) -> float:
    """Measured, since the header of an MP3 or of a browser's recording may have a guess or nothing."""
    end_seconds = 0.0
    with open_container(request.path) as container:
        for packet in read_packets(container, container.streams.audio[0]):
            heartbeat()
            end_seconds = max(end_seconds, ((packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base))
        duration = end_seconds - origin_seconds(None, container)
    check_duration(duration)
    return duration


def _subtitles(container: InputContainer, zero_seconds: float, heartbeat: Callable[[], None]) -> list[SubtitleStream]:
    """The default stream first. Forced ones are left out, as they hold only the few lines in a foreign language."""
    streams = [
        stream
        for stream in container.streams.subtitles
        if stream.codec_context is not None and stream.codec_context.name in _TEXT_CODECS
        if not stream.disposition & Disposition.forced
    ]
    streams.sort(key=lambda stream: not stream.disposition & Disposition.default)
    found = {stream.index: SubtitleStream(stream.language, []) for stream in streams}
    # The picture's packets are asked for too, so that the heart beats through a long stretch without subtitles.
    for packet in read_packets(container, *streams, *container.streams.video) if streams else ():
        heartbeat()
        if packet.stream.index not in found:
            continue
        start = (packet.pts or 0) * float(packet.time_base) - zero_seconds
        end = start + (packet.duration or 0) * float(packet.time_base)
        with suppress(av.FFmpegError):  # A damaged subtitle costs only itself.
            for subtitle in packet.decode():
                if isinstance(subtitle, AssSubtitle):
                    text = subtitle.ass.decode(errors="replace").split(",", _ASS_FIELDS_BEFORE_TEXT)[-1]
                    found[packet.stream.index].events.append((start, end, text))
    return list(found.values())
