"""Subtitle files and streams as lines of plain words, each word once."""

import html
import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from extractors.errors import ExtractorError
from extractors.timed_text.lines import Line

_MOST_BYTES = 64 * 2**20
_WORD_TIME_TAG = re.compile(r"<(?:(\d+):)?(\d\d):(\d\d[.,]\d{3})>")
# pysubs2 takes a line with two such tags for a cue's times, so they go through it as seconds in private-use brackets.
_WORD_TIME = re.compile("\ue000([0-9.]+)\ue001")
# A timed word lasts until the next, unless that is further off than this.
_LONGEST_WORD_SECONDS = 1.5
_RANK_OF_A_MOMENT = re.compile(r"\(#\d+\)")


def read_subtitle_file(path: Path) -> list[Line]:
    """The lines of an .srt, .vtt or .ass file. An export of found moments has none."""
    import chardet
    import pysubs2

    try:
        if not path.is_file() or path.stat().st_size > _MOST_BYTES:
            raise ExtractorError(f"It is not an ordinary file of up to {_MOST_BYTES // 2**20} MiB.")
        content = path.read_bytes()
        # HZ and UTF-7 are made of ASCII characters, so plain text could be taken for them.
        found = chardet.detect(
            content, max_bytes=_MOST_BYTES, prefer_superset=True, compat_names=False, exclude_encodings=["hz", "utf-7"]
        )
        text = content.decode(found["encoding"] or "utf-8")
        text = re.sub(r"\r*\n|\r", "\n", text.replace("\ufeff", "").removesuffix("\x1a"))
        events = pysubs2.SSAFile.from_string(_prepared(text), keep_unknown_html_tags=True).get_text_events()
    except OSError as error:
        raise ExtractorError(f"It can't be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise ExtractorError("It is not text in a known encoding, or it is damaged. Save it as UTF-8.") from error
    except (pysubs2.Pysubs2Error, ValueError, LookupError, NotImplementedError) as error:
        raise ExtractorError("It holds no subtitles in SRT, WebVTT or ASS format.") from error
    if all(_RANK_OF_A_MOMENT.search(event.text) for event in events):
        return []
    return subtitle_lines((event.start / 1000, event.end / 1000, event.text) for event in events)


def _prepared(text: str) -> str:
    """pysubs2 reads WebVTT as SRT: a cue's text is all up to the next times, less a number at its end."""
    text = _WORD_TIME_TAG.sub(_masked_time, text)
    if text.lstrip().startswith("WEBVTT"):
        # Notes, styles and cues' names are left out.
        cues = re.findall(r"^.*-->.*(?:\n(?!.*-->).+)*", text, re.MULTILINE)
        return "\n\n0\n".join(["WEBVTT", *cues, ""])
    return text if "[Events]" in text else f"{text}\n\n0\n"


def _masked_time(tag: re.Match[str]) -> str:
    return f"\ue000{int(tag[1] or 0) * 3600 + int(tag[2]) * 60 + float(tag[3].replace(',', '.')):.3f}\ue001"


def subtitle_lines(events: Iterable[tuple[float, float, str]]) -> list[Line]:
    """From each subtitle's start, end and text with markup. One that is drawn in several layers counts once."""
    shown = dict.fromkeys((start, max(start, end), _rows(text)) for start, end, text in events)
    cues = sorted((cue for cue in shown if cue[2]), key=lambda cue: cue[0])
    repeats = [0, *(_repeated(before[2], after[2]) for before, after in itertools.pairwise(cues))]
    # Automatic captions roll: a cue shows the last row of the one before above its own. In others a repeat is meant.
    rolls = 4 * sum(0 < count < len(cue[2]) for count, cue in zip(repeats, cues, strict=False)) >= len(cues)
    rolls = rolls or any(_WORD_TIME.search(row) for cue in cues for row in cue[2])
    new = ((*cue[:2], cue[2][count if rolls else 0 :]) for count, cue in zip(repeats, cues, strict=False))
    return [line for start, end, rows in new if (line := _line(start, end, " ".join(rows))).text]


def _rows(marked_up: str) -> tuple[str, ...]:
    text = re.sub(r"\\[Nn]|<br ?/?>", "\n", marked_up).replace("\\h", " ")
    text = re.sub(
        r"\{\\[^}]*\}|<rt>.*?</rt>|</?(?:[biusc]|v|font|lang|ruby|span)(?:[. ][^<>]*)?>", "", text, flags=re.I
    )
    rows = (" ".join(row.split()) for row in html.unescape(text).split("\n"))
    return tuple(filter(None, rows))


def _repeated(before: tuple[str, ...], rows: tuple[str, ...]) -> int:
    """How many of the first rows were the last ones of the cue before. A row with word times is new."""
    said = tuple(" ".join(_WORD_TIME.sub("", row).split()) for row in before)
    return max(count for count in range(len(said) + 1) if said[len(said) - count :] == rows[:count])


def _line(start: float, end: float, text: str) -> Line:
    pieces = _WORD_TIME.split(text)
    plain = "".join(pieces[::2])
    if len(pieces) == 1:
        return Line(start, end, " ".join(plain.split()))
    times = [*itertools.accumulate([start, *(min(float(time), end) for time in pieces[1::2]), end], max)]
    # The start of every character and of its successor, each piece being spread over its own time.
    spans: list[tuple[float, float]] = []
    for piece, first, last in zip(pieces[::2], times, times[1:], strict=False):
        step = min(last - first, _LONGEST_WORD_SECONDS * len(piece.split())) / max(1, len(piece.strip()))
        lead = len(piece) - len(piece.lstrip())
        spans += [(first + (place - lead) * step, first + (place - lead + 1) * step) for place in range(len(piece))]
    words = list(re.finditer(r"\S+", plain))
    word_spans = tuple((spans[word.start()][0], spans[word.end() - 1][1]) for word in words)
    return Line(start, end, " ".join(word[0] for word in words), word_spans)
