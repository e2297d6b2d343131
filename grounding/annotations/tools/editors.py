"""Video editors' markers, whose timecodes belong to a timeline and give no frame rate."""

from grounding.annotations.sheet import Sheet
from grounding.annotations.table import matching_columns
from grounding.errors import GroundingError

_TITLES = {"DaVinci Resolve": {"recordin", "recordout"}, "Premiere Pro": {"markername", "in", "out"}}


def refuse_markers(sheet: Sheet) -> None:
    """Name the format, unless someone has already added the columns that it lacks."""
    for editor, titles in _TITLES.items():
        if titles <= set(sheet.titles) and len(matching_columns(sheet.header)) < 4:
            raise GroundingError(
                f"these are markers from {editor}, whose times are timecodes on a timeline. Add the columns video,"
                " start, end and query, with times in seconds or h:mm:ss.s from the start of the video's file."
            )
