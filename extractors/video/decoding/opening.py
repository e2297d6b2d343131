"""Opens a local video file, never a playlist or a URL, and explains why a file is not a video."""

import stat
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from extractors.errors import VideoError
from extractors.video.formats import DEMUXERS, MAX_FRAME_PIXELS

STILL_IMAGE = "this is a still image, not a video."

_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": ",".join(DEMUXERS)}
_PLAYLIST_MARKS = (b"#extm3u", b"ffconcat", b"<mpd", b"[playlist]", b"v=0")
_ALTERNATIVES = Disposition.dub | Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_IMAGE_MARKS = (b"\x89PNG", b"\xff\xd8\xff")


def read_head(path: Path) -> bytes:
    """The first bytes of an ordinary, readable file that isn't empty."""
    try:
        # Checked before opening: opening a named pipe would block.
        if not stat.S_ISREG(path.stat().st_mode):
            raise VideoError("this is a folder, a pipe or a device, not a video file.")
        with path.open("rb") as file:
            head = file.read(1024)
    except OSError as error:
        raise VideoError(f"the file can't be read ({error.strerror}).") from error
    if not head:
        raise VideoError("the file is empty (0 bytes). Copy or download it again.")
    return head


def open_container(path: Path) -> InputContainer:
    try:
        # With the protocol spelled out, no part of the name can be taken for one.
        try:
            return av.open(f"file:{path}", container_options=_OPTIONS)
        except UnicodeDecodeError:  # Tags in a legacy code page. PyAV 19 reads those as they are.
            return av.open(f"file:{path}", container_options=_OPTIONS, metadata_errors="replace")
    except (av.FFmpegError, EOFError) as error:
        raise VideoError(what_it_is(read_head(path))) from error


def pictures_in(container: InputContainer) -> list[av.VideoStream]:
    """Cover art doesn't count."""
    return [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]


def main_picture(container: InputContainer) -> av.VideoStream:
    """The stream that a player would show."""
    if not (streams := pictures_in(container)):
        raise VideoError(f"the file has {'sound but ' if container.streams.audio else ''}no picture.")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise VideoError("the picture is in a codec that FFmpeg can't decode. Convert the file to H.264.")
    stream = max(streams, key=lambda s: (bool(s.disposition & Disposition.default), s.width * s.height))
    if stream.width * stream.height > MAX_FRAME_PIXELS:
        raise VideoError(
            f"frames of {stream.width}x{stream.height} are over the limit of {MAX_FRAME_PIXELS:,} pixels. "
            "Scale the video down."
        )
    return stream


def sounds_in(container: InputContainer) -> list[av.AudioStream]:
    """The stream that a player would play, and then those that were recorded with it, such as a microphone's.

    Another language, another encoding or a commentary is an alternative to it, and is left out.
    """
    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    streams.sort(key=lambda stream: not stream.disposition & Disposition.default)
    return streams[:1] + [
        stream
        for stream in streams[1:]
        if (stream.language, stream.name) == (streams[0].language, streams[0].name)
        if not stream.disposition & _ALTERNATIVES and "comment" not in stream.metadata.get("title", "").lower()
    ]


def what_it_is(head: bytes) -> str:
    """Why a file that begins with these bytes gives no video."""
    if head[4:8] == b"ftyp":
        return "the file's index (its moov atom) is missing or damaged, as in an unfinished download or recording."
    if head.startswith(_IMAGE_MARKS):
        return STILL_IMAGE
    if b"\0" in head:
        return "this is not a video in any known format, or its beginning is damaged."
    if any(line.strip().lower().lstrip(b"\xef\xbb\xbf").startswith(_PLAYLIST_MARKS) for line in head.splitlines()):
        return "this is a playlist, not a video, and playlists are never followed. Give the video files themselves."
    return "this is text, not a video. A failed download often leaves a web page under the video's name."
