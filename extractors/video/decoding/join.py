"""Encodes pieces of several files as one video, at one size and a constant frame rate."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from extractors.video.decoding.audio import SoundTrack
from extractors.video.decoding.media import reopen_media
from extractors.video.decoding.replies import heartbeat
from extractors.video.decoding.seeking import play_from
from extractors.video.decoding.source import Source, TimedFrame
from extractors.video.decoding.transcode import PictureTrack, is_plain, open_output
from extractors.video.editing import Piece, sequence_rate, sequence_size
from extractors.video.formats import CLIP_FORMATS
from extractors.video.messages import MediaFile

# How far into each new frame its source is looked at. At 0 or a half, rounded timestamps would fall on either side.
_PHASE = 0.4


def join(destination: MediaFile, temporary: Path, pieces: Sequence[Piece]) -> Iterator[float]:
    suffix, media = destination.path.suffix.lower(), [piece.media for piece in pieces]
    _, video_codec, audio_codec = CLIP_FORMATS[suffix]
    rate, size = sequence_rate(media), sequence_size(media)
    with open_output(temporary, suffix) as output:
        picture = PictureTrack(output, video_codec, (size[1], size[0]), rate) if size else None
        sound = SoundTrack(output, audio_codec) if any(one.channels for one in media) else None
        # Both tracks are timed by this one count of frames, so no error adds up from cut to cut.
        written: float = 0
        for piece in pieces:
            source, start = reopen_media(piece.media), piece.start_seconds
            length = (min(piece.end_seconds, piece.media.duration_seconds) - start) * rate
            if picture:
                frames = _fitted(source, picture, start, rate) if isinstance(source, Source) else _black(picture, start)
                for number, (time, frame) in enumerate(itertools.islice(frames, max(1, round(length)))):
                    if sound and number == 0:
                        sound.play(source, time)
                    picture.write(frame, float(written / rate), float((written + 1) / rate))
                    written += 1
                    heartbeat()
                    if sound:
                        sound.write_until(float(written / rate))
            elif sound:
                written += length
                sound.play(source, start)
                sound.write_until(float(written / rate))
            yield start
        if picture:
            picture.finish()
        if sound:
            sound.finish()


def _fitted(source: Source, picture: PictureTrack, start_seconds: float, rate: Fraction) -> Iterator[TimedFrame]:
    """Without end, the source's time at each new frame and what it shows then."""
    with closing(play_from(source, start_seconds)) as played:
        (time, frame), following = next(played), next(played, None)
        # Starting with the frame itself keeps the sound exactly where it was against the picture.
        start = time if abs(start_seconds - time) < 1 / rate else start_seconds
        shown = None
        for number in itertools.count():
            while following and following[0] <= start + (number + _PHASE) / rate:
                frame, following, shown = following[1], next(played, None), None
            shown = shown or _letterboxed(source, frame, picture)
            yield start + number / rate, shown


def _letterboxed(source: Source, frame: av.VideoFrame, picture: PictureTrack) -> av.VideoFrame:
    own, full = np.array(source.display.shown_size(frame.height, frame.width)), np.array(picture.size)
    inner = np.maximum(1, np.round(own * min(full / own))).astype(int)
    # Sides are rounded to even numbers, which is no reason for a border.
    inner = np.where(full - inner <= 2, full, inner)
    if is_plain(source, frame) and (inner == full).all():
        return picture.converted(frame)
    pixels = source.display.show(source.display.rgb(frame), (int(inner[0]), int(inner[1])))
    borders = [(spare // 2, spare - spare // 2) for spare in full - inner]
    return picture.converted(np.pad(pixels, [*borders, (0, 0)]))


def _black(picture: PictureTrack, start_seconds: float) -> Iterator[TimedFrame]:
    return itertools.repeat((start_seconds, picture.converted(np.zeros((*picture.size, 3), np.uint8))))
