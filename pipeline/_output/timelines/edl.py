"""CMX 3600 edit lists."""

import math
from collections.abc import Sequence
from fractions import Fraction

from pipeline._output.timelines.timecode import Timebase
from pipeline._output.timelines.timeline import TITLE, Clip, File, end_to_end
from workflows.workspace.errors import InputError

_MAX_EVENTS = 999
_RATES = (24, 25, 30, 48, 50, 60)


def write(clips: Sequence[Clip]) -> str:
    """The source timecodes are each file's own. The record timecodes count as the first file's do."""
    if len(clips) > _MAX_EVENTS:
        raise InputError(f"An edit list holds at most {_MAX_EVENTS} moments, not {len(clips)}. Export to .xml or .csv.")
    clips = list(map(_at_listed_rate, clips))
    record = clips[0].file.timebase if clips else Timebase(Fraction(25))
    lines, mode, reels = [f"TITLE: {TITLE}", _mode(record), ""], _mode(record), _reels(clips)
    for number, (clip, record_in, record_out) in enumerate(end_to_end(clips, record.rate), start=1):
        file = clip.file
        if _mode(file.timebase) != mode:
            lines.append(mode := _mode(file.timebase))
        source = [file.timebase.timecode(file.first_frame + frame) for frame in (clip.start, clip.end)]
        timecodes = " ".join([*source, record.timecode(record_in), record.timecode(record_out)])
        lines += [
            f"{number:03}  {reels[file]:8} {'AA/V' if file.media.size else 'AA':5} C        {timecodes}",
            f"* FROM CLIP NAME: {file.name}",
            f"* COMMENT: {clip.query}",
            *([f"* COMMENT: {clip.words}"] if clip.words else []),
            f"* FROM FILE: {file.path if str(file.path).isprintable() else file.path.as_uri()}",
            f"* FRAME RATE: {file.timebase.name}",
            "",
        ]
    return "\r\n".join(lines)


def write_by_rate(clips: Sequence[Clip]) -> dict[str, str]:
    """A list for each frame rate. The format states no rate, so a program reads a whole list at one."""
    clips = list(map(_at_listed_rate, clips))
    rates = dict.fromkeys(clip.file.timebase.name for clip in clips)
    return {rate: write([clip for clip in clips if clip.file.timebase.name == rate]) for rate in rates}


def _at_listed_rate(clip: Clip) -> Clip:
    """Where no list has its own rate, counted at the one that is nearest to a multiple or a fraction of it."""
    own = clip.file.timebase
    near = Timebase(own.rate * Fraction(math.ceil(_RATES[0] / own.nominal), math.ceil(own.nominal / _RATES[-1])))
    listed = min(_RATES, key=lambda rate: abs(rate - near.rate))
    return clip.counted_at(near.rate if near.is_standard and near.nominal == listed else Fraction(listed))


def _mode(timebase: Timebase) -> str:
    return "FCM: DROP FRAME" if timebase.drop_frame else "FCM: NON-DROP FRAME"


def _reels(clips: Sequence[Clip]) -> dict[File, str]:
    """AX means a file. A second file of one name gets AX2, so that an editor doesn't take the two for one."""
    reels: dict[File, str] = {}
    for file in dict.fromkeys(clip.file for clip in clips):
        namesakes = sum(other.media.path.name == file.media.path.name for other in reels)
        reels[file] = f"AX{namesakes + 1}" if namesakes else "AX"
    return reels
