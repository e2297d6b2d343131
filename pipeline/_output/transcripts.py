"""A transcript as a subtitle file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from extractors.storage.atomic import write_bytes
from grounding.timed_text import Cue
from pipeline._output.destinations import check_destination
from pipeline._output.text import one_line, subtitle_text
from workflows.workspace.errors import InputError

# Two rows of 42, as broadcasters have it.
_MOST_CHARACTERS = 84


def check_transcript_path(destination: Path) -> None:
    check_destination(destination, (".srt", ".vtt"), "a transcript")


def write_transcript(cues: Sequence[Cue], destination: Path) -> None:
    """Write SubRip or WebVTT, as the suffix says. A file with other words is kept, as someone may have typed them."""
    check_transcript_path(destination)
    parts = (Cue(cue.start_seconds, cue.end_seconds, one_line(cue.text)) for whole in cues for cue in _parts(whole))
    content = subtitle_text(parts, destination.suffix.lower() == ".vtt").encode()
    if destination.is_file() and destination.read_bytes() not in (b"", content):
        raise InputError(f"{destination} has other words, so it is kept. Choose another name, or remove it.")
    write_bytes(destination, content)


def _parts(cue: Cue) -> Iterator[Cue]:
    """A cue that is too long for the screen in equal parts, if its words are timed."""
    if not cue.word_spans or len(cue.text) <= _MOST_CHARACTERS:
        yield cue
        return
    words = cue.text.split()
    step = math.ceil(len(words) / math.ceil(len(cue.text) / _MOST_CHARACTERS))
    for first in range(0, len(words), step):
        spans = cue.word_spans[first : first + step]
        yield Cue(spans[0][0], spans[-1][1], " ".join(words[first : first + step]))
