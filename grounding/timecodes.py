"""Times as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from grounding.errors import GroundingError

DecimalMark = Literal[".", ",", "unknown"]

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]\d(?:[.,]\d+)?)")
_WITH_UNIT = re.compile(r"(.*?\d) ?(ms|s|secs?|seconds?)\.?")
_GROUPED = r"[1-9]\d{{0,2}}(?:[{}]\d{{3}})+"
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?")


class HoursOrMinutes(str):
    """A workbook's time such as 1:23. Excel stores hours and minutes, and most people mean minutes and seconds."""


def format_clock(seconds: float) -> str:
    """83.5 as 1:23.5, and with hours where there are any."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def format_duration(seconds: float) -> str:
    """A length of time, roughly."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def decimal_mark(texts: Iterable[str], usual: DecimalMark = "unknown") -> DecimalMark:
    """The mark that a file's unambiguous times use, which settles whether 1,234 is a little over 1 or over 1000."""
    marks = set()
    for text in map(_plain, texts):
        number = match[1] if (match := _WITH_UNIT.fullmatch(text)) else text
        if not _EITHER_WAY.fullmatch(number) and (match := re.search(r"([.,])\d+$", number)):
            marks.add(match[1])
    return "." if marks == {"."} else "," if marks == {","} else usual


def misread_minutes(texts: Sequence[str], is_workbook: bool) -> dict[str, str]:
    """The times that a spreadsheet has rewritten, each with what was typed: Excel makes 24:10:00 of 24:10.

    They stand as hours if another time shows that the recording is that long. In a text file, which may never have
    been through a spreadsheet, they also do unless another time is written as minutes and seconds.
    """
    clocks = [match for text in texts if (match := _CLOCK.fullmatch(text))]
    suspects = {clock[0] for clock in clocks if int(clock[1] or 0) >= 24 and clock[3] == "00"}
    is_long = any(int(clock[1] or 0) >= 12 and clock[0] not in suspects for clock in clocks)
    if is_long or not (is_workbook or any(clock[1] is None for clock in clocks)):
        return {}
    return {text: text.removesuffix(":00") for text in sorted(suspects)}


def parse_seconds(value: object, mark: DecimalMark = "unknown", unit_seconds: float = 1.0) -> float:
    """Seconds from 83.5, "83,5", "83.5 s", "1:23.5" or "00:01:23,500". `unit_seconds` is that of a bare number."""
    if value is None or (isinstance(value, str) and not value.strip()):
        raise GroundingError("is empty")
    text = _plain(str(value))
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if with_unit := _WITH_UNIT.fullmatch(text):
        text, unit_seconds = with_unit[1], 0.001 if with_unit[2] == "ms" else 1.0
    if re.fullmatch(r"\d+([:;]\d\d){3}", text):
        raise GroundingError(f"{value!r} is a timecode, whose frame rate is unknown; write seconds or h:mm:ss.s")
    if re.match(r"[-−]\d", text):
        raise GroundingError(f"{value!r} is negative")
    digits = _with_decimal_point(text, mark) if isinstance(value, str) else text
    if not _DECIMAL.fullmatch(digits) or not math.isfinite(float(digits)):
        raise GroundingError(f"{value!r} is not a time such as 83.5, 1:23.5 or 00:01:23,500")
    return float(digits) * unit_seconds


def _with_decimal_point(text: str, mark: DecimalMark) -> str:
    if either := _EITHER_WAY.fullmatch(text):
        as_decimal, as_thousands = text.replace(",", "."), text.replace(either[1], "")
        if mark == "unknown" and either[1] == ",":
            raise GroundingError(f"{text!r} may mean {as_decimal} or {as_thousands} seconds; write one of those")
        return as_decimal if mark in (either[1], "unknown") else as_thousands
    for group, point in ((",", r"\."), (".", ","), (" '’", "[.,]")):
        if re.fullmatch(rf"{_GROUPED.format(group)}(?:{point}\d+)?", text):
            return re.sub(f"[{group}]", "", text).replace(",", ".")
    return text.replace(",", ".")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().lower()
