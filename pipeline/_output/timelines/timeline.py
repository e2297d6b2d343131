"""What every timeline format is written from: moments as frames of their files, laid end to end."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, indent, tostring

from extractors.video import DecoderProcess
from extractors.video.editing import MediaInfo, describe_media, sequence_rate, sequence_size
from pipeline._output.text import matched_words, one_line
from pipeline._output.timelines.timecode import Timebase
from workflows.retrieval.results import Match
from workflows.workspace.errors import InputError
from workflows.workspace.progress import Progress, some_of

TITLE = "Moments"
SIGNATURE = "Written by moment-pipeline"
# Editors offer no whole rate below this one, so slower videos get a sequence at a multiple of theirs.
_SLOWEST_SEQUENCE_RATE = 24
_SOUND_ONLY_SIZE = (1920, 1080)


@dataclass(frozen=True)
class File:
    media: MediaInfo
    timebase: Timebase
    # The number that the camera's timecode gives the first frame.
    first_frame: int
    frames: int

    @property
    def path(self) -> Path:
        """In full, and without "..". A link keeps its own name."""
        return self.media.path.parent.resolve() / self.media.path.name

    @property
    def name(self) -> str:
        return one_line(self.path.name)


@dataclass(frozen=True)
class Clip:
    file: File
    # In the file's own frames, counted from 0. The end is the first frame that is not shown.
    start: int
    end: int
    query: str
    words: str

    def length_at(self, rate: Fraction) -> int:
        """In frames of a sequence. Rounding up could reach past the file's end, which editors refuse."""
        scale = rate / self.file.timebase.rate
        available = max(self.file.frames, self.end) - self.start
        return max(1, min(round((self.end - self.start) * scale), math.floor(available * scale)))

    def counted_at(self, rate: Fraction) -> "Clip":
        """The same times in the frames of another rate, for a format that can't state the file's own."""
        file, scale = self.file, rate / self.file.timebase.rate
        first, frames, start, end = (int(n * scale) for n in (file.first_frame, file.frames, self.start, self.end))
        file = File(file.media, replace(file.timebase, rate=rate), first, frames)
        return replace(self, file=file, start=start, end=max(start + 1, end))


def read_clips(matches: Sequence[Match], frame_rates: Mapping[str, float], progress: Progress) -> list[Clip]:
    videos = dict.fromkeys(match.video for match in matches)
    with DecoderProcess(frame_rates=frame_rates) as decoder:
        media = {video: describe_media(decoder, video) for video in videos if Path(video).is_file()}
    absent = [video for video in videos if video not in media]
    if absent and not media:
        raise InputError(f"A timeline needs a frame rate, and there is no file {absent[0]}. Export to .csv.")
    if absent:
        progress.warn(f"There is no file {some_of(absent)}, so the timeline guesses its frame rate and timecode.")
    rate, size = sequence_rate(list(media.values())), sequence_size(list(media.values()))
    for video in absent:
        seconds = max(max(m.duration_seconds, m.moment.end_seconds) for m in matches if m.video == video)
        media[video] = MediaInfo(Path(video).absolute(), seconds, rate, size)
    files = {video: _file(one, rate) for video, one in media.items()}
    return [_clip(match, files[match.video]) for match in matches]


def _file(media: MediaInfo, sound_rate: Fraction) -> File:
    timebase, first_frame = Timebase.starting_at(media.timecode, media.frame_rate or sound_rate)
    first_frame = first_frame or round(media.start_seconds * timebase.rate)
    # Only whole frames count, but a stated length may be rounded down.
    return File(media, timebase, first_frame, max(1, math.floor(media.duration_seconds * timebase.rate + 0.25)))


def _clip(match: Match, file: File) -> Clip:
    start, end = (round(time * file.timebase.rate) for time in (match.moment.start_seconds, match.moment.end_seconds))
    if match.moment.start_seconds < file.media.duration_seconds:
        start, end = min(start, file.frames - 1), min(end, file.frames)
    return Clip(file, start, max(start + 1, end), one_line(match.query), matched_words(match.moment))


def sequence_format(clips: Sequence[Clip]) -> tuple[Timebase, tuple[int, int]]:
    """The sequence's timebase, and its width and height. Editors have only whole and NTSC rates for a sequence."""
    media = [clip.file.media for clip in clips]
    rate = sequence_rate(media)
    timebase = next((clip.file.timebase for clip in clips if clip.file.media.frame_rate == rate), Timebase(rate))
    if not timebase.is_ntsc:
        timebase = Timebase(Fraction(round(rate * math.ceil(_SLOWEST_SEQUENCE_RATE / rate))))
    return timebase, sequence_size(media) or _SOUND_ONLY_SIZE


def end_to_end(clips: Sequence[Clip], rate: Fraction) -> list[tuple[Clip, int, int]]:
    """Each clip with where it starts and ends in a sequence of this rate."""
    placed, position = [], 0
    for clip in clips:
        placed.append((clip, position, position := position + clip.length_at(rate)))
    return placed


def xml_document(root: Element) -> str:
    indent(root)
    head = f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n<!-- {SIGNATURE} -->\n'
    return f"{head}{tostring(root, encoding='unicode')}\n"
