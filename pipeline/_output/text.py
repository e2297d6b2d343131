"""Users' text, made fit for a file: a line, a table or subtitles."""

import csv
import html
import io
from collections.abc import Iterable

from grounding.moments import Moment
from grounding.timed_text import Cue


def one_line(text: str) -> str:
    """The text without line breaks, control characters or bytes that were never valid."""
    return " ".join("".join(character if _is_visible(character) else " " for character in text).split())


def matched_words(moment: Moment) -> str:
    """Such as "speech: pass the salt". Empty where only the picture matched."""
    if moment.words:
        return one_line(f"{moment.track}: {moment.words}")
    return "" if moment.track == "picture" else one_line(moment.track)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def subtitle_text(cues: Iterable[Cue], is_webvtt: bool) -> str:
    """WebVTT, or else SubRip."""
    blocks = ["WEBVTT\n"] if is_webvtt else []
    for number, cue in enumerate(cues, start=1):
        start = round(cue.start_seconds * 1000)
        times, text = f"{_time(start)} --> {_time(max(start + 1, round(cue.end_seconds * 1000)))}", cue.text
        times, text = (times, html.escape(text, quote=False)) if is_webvtt else (times.replace(".", ","), text)
        blocks.append(f"{number}\n{times}\n{text}\n")
    return "\n".join(blocks)


def _time(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"


def _is_visible(character: str) -> bool:
    # The two joiners aren't printable, but Persian, Indic scripts and emoji are spelled with them.
    return character.isprintable() or character in "\u200c\u200d"
