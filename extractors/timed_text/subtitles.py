"""Subtitle files and streams as lines of plain words, each word once."""

import html
import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from extractors.errors import ExtractorError
from extractors.timed_text.lines import Line
from extractors.video.editing import from_substation

_MOST_BYTES = 64 * 2**20
_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[.,]\d+)?"
# Of the libraries, pysubs2 takes any line with two times for this one, and FFmpeg needs the milliseconds.
_CUE_TIMES = re.compile(rf"^[ \t]*({_TIME})[ \t]*-+>[ \t]*({_TIME})(?:[ \t].*)?$", re.MULTILINE)
_BAD_CUE_TIMES = re.compile(r"^[ \t]*-?\d+:[\d:.,; \t]*-->.*", re.MULTILINE)
_NEXT_CUE_NUMBER = re.compile(r"(?:\n\s*\n\s*\d+\s*|\n *\d+ *\n)\Z")
_WORD_TIME = re.compile(r"<((?:\d+:)?\d\d:\d\d[.,]\d{3})>")
_TAG = re.compile(r"\{\\[^}]*\}|<rt>.*?</rt>|</?(?:[biusc]|v|font|lang|ruby|span)(?:[.\s][^<>]*)?>", re.IGNORECASE)
# Converters leave SubStation's line breaks and runs of hard spaces in SRT. A Windows path, in the group, has neither.
_BREAK = re.compile(r"((?:\b[A-Za-z]:|\\)\\\S+)|\\N|(?:\\h){2,}|<br ?/?>")
_ESCAPE_CODE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b\n]*|[\0-\x08\x0e-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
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
        if re.search(r"^\[Events\]", text, re.MULTILINE | re.IGNORECASE) and not _CUE_TIMES.search(text):
            shown = pysubs2.SSAFile.from_string(text).get_text_events()
            events = [(event.start / 1000, event.end / 1000, from_substation(event.text)) for event in shown]
        else:
            events = _cues(text)
    except OSError as error:
        raise ExtractorError(f"It can't be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise ExtractorError("It is not text in a known encoding, or it is damaged. Save it as UTF-8.") from error
    except (pysubs2.Pysubs2Error, ValueError, LookupError, NotImplementedError) as error:
        raise ExtractorError("It holds no subtitles in SRT, WebVTT or ASS format.") from error
    return [] if all(_RANK_OF_A_MOMENT.search(text) for _, _, text in events) else subtitle_lines(events)


def _cues(text: str) -> list[tuple[float, float, str]]:
    """Of SRT or WebVTT. Only the latter may have none."""
    is_vtt, parts = text.lstrip().startswith("WEBVTT"), _CUE_TIMES.split(text)
    if bad := next(filter(None, map(_BAD_CUE_TIMES.search, parts[::3])), None):
        raise ExtractorError(f"The times in {bad[0].strip()[:80]!r} are not as in 00:01:23,500 --> 00:01:25,000.")
    if len(parts) == 1 and not is_vtt:
        raise ValueError("no cue")
    # In WebVTT an empty line ends the text, and notes or the next cue's name may follow it.
    texts = [own.partition("\n\n")[0] if is_vtt else _NEXT_CUE_NUMBER.sub("", own) for own in parts[3:-1:3]]
    texts += [own.partition("\n\n")[0] if is_vtt else own for own in parts[3:][-1:]]
    return list(zip(map(_seconds, parts[1::3]), map(_seconds, parts[2::3]), texts, strict=True))


def _seconds(time: str) -> float:
    return round(sum(float(part) * 60**n for n, part in enumerate(reversed(time.replace(",", ".").split(":")))), 3)


def subtitle_lines(events: Iterable[tuple[float, float, str]]) -> list[Line]:
    """From each subtitle's start, end and text with tags. A camera's telemetry gives none."""
    cues: list[tuple[float, float, tuple[str, ...]]] = []
    tagged = ""
    for start, end, text in sorted(events, key=lambda event: event[0]):
        # A line is shown again with other tags to highlight its next word.
        if (rows := _rows(text)) and cues and rows == cues[-1][2] and text.strip() != tagged and start <= cues[-1][1]:
            cues[-1] = (cues[-1][0], max(cues[-1][1], end), rows)
        elif rows:
            cues.append((start, max(start, end), rows))
        tagged = text.strip()
    # One that is drawn in several layers counts once.
    cues = list(dict.fromkeys(cues))
    if _is_telemetry([_WORD_TIME.sub("", " ".join(rows)) for _, _, rows in cues]):
        return []
    repeats = [0, *(_repeated(before[2], after[2]) for before, after in itertools.pairwise(cues))]
    # Automatic captions roll: a cue shows the last row of the one before above its own. In others a repeat is meant.
    rolls = 4 * sum(0 < count < len(cue[2]) for count, cue in zip(repeats, cues, strict=False)) >= len(cues)
    rolls = rolls or any(_WORD_TIME.search(row) for cue in cues for row in cue[2])
    new = ((*cue[:2], cue[2][count if rolls else 0 :]) for count, cue in zip(repeats, cues, strict=False))
    return [line for start, end, rows in new if (line := _line(start, end, " ".join(rows))).text]


def _is_telemetry(texts: list[str]) -> bool:
    """A drone or a dashcam fills the same form with several numbers, over and over."""
    forms = [_NUMBER.sub("", text) for text in texts if len(_NUMBER.findall(text)) >= 4]
    return len(forms) > 0.9 * len(texts) and 2 * len(set(forms)) <= len(forms)


def _rows(marked_up: str) -> tuple[str, ...]:
    text = _BREAK.sub(lambda found: found[1] or "\n", _TAG.sub("", marked_up))
    rows = (" ".join(row.split()) for row in _ESCAPE_CODE.sub("", html.unescape(text)).split("\n"))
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
    times = [*itertools.accumulate([start, *(min(_seconds(time), end) for time in pieces[1::2]), end], max)]
    # The start of every character and of its successor, each piece being spread over its own time.
    spans: list[tuple[float, float]] = []
    for piece, first, last in zip(pieces[::2], times, times[1:], strict=False):
        step = min(last - first, _LONGEST_WORD_SECONDS * len(piece.split())) / max(1, len(piece.strip()))
        lead = len(piece) - len(piece.lstrip())
        spans += [(first + (place - lead) * step, first + (place - lead + 1) * step) for place in range(len(piece))]
    words = list(re.finditer(r"\S+", plain))
    word_spans = tuple((spans[word.start()][0], spans[word.end() - 1][1]) for word in words)
    return Line(start, end, " ".join(word[0] for word in words), word_spans)
