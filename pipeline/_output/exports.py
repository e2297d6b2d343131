"""Moments as files for other programs: a spreadsheet, subtitles, or an edit list."""

import csv
import html
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from extractors.video import DecoderProcess
from extractors.video.files import replacing
from grounding.annotations.table import as_spreadsheet_text
from pipeline._output.destinations import check_destination, check_replaceable
from workflows.answering.results import Match
from workflows.workspace.errors import InputError

EXPORT_SUFFIXES = (".csv", ".vtt", ".edl")
_EDL_MAX_EVENTS = 999
_FIRST_LINES = re.compile(r"video,start,end,query,rank,score\n|TITLE: Moments\n|WEBVTT\n(\Z|\n1\n.+\n.*\(#\d+\)\n)")


def check_export_path(destination: Path) -> None:
    """Refuse a name that `write_export` would refuse, before any work is done."""
    check_destination(destination, EXPORT_SUFFIXES, "an export")
    check_replaceable(destination, _is_earlier_export, "an earlier export")


def _is_earlier_export(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(1 << 16)
    # An export that goes by this name is being trained on, and may have been corrected.
    return path.stem.lower() != "annotations" and _FIRST_LINES.match(start) is not None


def write_export(matches: Sequence[Match], destination: Path, frame_rates: Mapping[str, float] = {}) -> None:
    """Write CSV, WebVTT or a CMX 3600 edit list, as the suffix says."""
    check_export_path(destination)
    suffix = destination.suffix.lower()
    text = (
        _edit_list(matches, frame_rates)
        if suffix == ".edl"
        else _csv(matches)
        if suffix == ".csv"
        else _webvtt(matches)
    )
    with replacing(destination, sources={Path(match.video) for match in matches}) as temporary:
        temporary.write_bytes(text.encode(errors="replace"))


def one_line(text: str) -> str:
    """The text without line breaks, control characters or bytes that were never valid."""
    return " ".join("".join(character if _is_visible(character) else " " for character in text).split())


def _is_visible(character: str) -> bool:
    # The two joiners aren't printable, but Persian, Indic scripts and emoji are spelled with them.
    return character.isprintable() or character in "\u200c\u200d"


def _csv(matches: Sequence[Match]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["video", "start", "end", "query", "rank", "score"])
    for match in matches:
        start, end = f"{match.moment.start_seconds:.3f}", f"{match.moment.end_seconds:.3f}"
        writer.writerow(
            [
                as_spreadsheet_text(match.video),
                start,
                end,
                as_spreadsheet_text(match.query),
                match.rank,
                f"{match.moment.score:.4f}",
            ]
        )
    # Without a byte order mark, Excel reads the file in the local code page.
    return text.getvalue() if text.getvalue().isascii() else "\ufeff" + text.getvalue()


def _webvtt(matches: Sequence[Match]) -> str:
    if (videos := len({Path(match.video) for match in matches})) > 1:
        raise InputError(f"WebVTT describes one video, and these moments come from {videos}. Export to .csv or .edl.")
    blocks = ["WEBVTT"]
    for number, match in enumerate(sorted(matches, key=lambda match: match.moment.start_seconds), start=1):
        start = round(match.moment.start_seconds * 1000)
        end = max(start + 1, round(match.moment.end_seconds * 1000))
        caption = html.escape(one_line(match.query), quote=False)
        blocks.append(f"{number}\n{_cue_time(start)} --> {_cue_time(end)}\n{caption} (#{match.rank})")
    return "\n\n".join(blocks) + "\n"


def _cue_time(milliseconds: int) -> str:
    return f"{_hours_minutes_seconds(milliseconds // 1000)}.{milliseconds % 1000:03}"


def _edit_list(matches: Sequence[Match], frame_rates: Mapping[str, float]) -> str:
    """The moments end to end, in the order given. A list has one frame rate, so it takes the first video's."""
    if len(matches) > _EDL_MAX_EVENTS:
        raise InputError(f"An edit list holds at most {_EDL_MAX_EVENTS} moments, not {len(matches)}. Export to .csv.")
    lines = ["TITLE: Moments", "FCM: NON-DROP FRAME", ""]
    if not matches:
        return "\r\n".join(lines)
    if not Path(matches[0].video).is_file():
        raise InputError(f"An edit list needs a frame rate, and there is no file {matches[0].video}. Export to .csv.")
    with DecoderProcess(frame_rates=frame_rates) as decoder:
        rate = decoder.probe(matches[0].video).frames_per_second
    position = 0
    for number, match in enumerate(matches, start=1):
        start = round(match.moment.start_seconds * rate)
        length = max(1, round(match.moment.end_seconds * rate) - start)
        timecodes = " ".join(_timecode(frame, rate) for frame in (start, start + length, position, position + length))
        lines += [
            f"{number:03}  AX       AA/V  C        {timecodes}",
            f"* FROM CLIP NAME: {one_line(Path(match.video).name)}",
            f"* COMMENT: {one_line(match.query)}",
            "",
        ]
        position += length
    return "\r\n".join(lines)


def _timecode(frame: int, rate: float) -> str:
    # Non-drop timecode counts frames at the nearest whole rate: at 29.97 it lags a clock, as editors expect.
    seconds, frames = divmod(frame, max(1, round(rate)))
    return f"{_hours_minutes_seconds(seconds)}:{frames:02}"


def _hours_minutes_seconds(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
