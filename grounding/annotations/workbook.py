"""An Excel workbook's cells, as they are shown."""

import datetime
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from grounding.annotations.document import MOST_BYTES
from grounding.errors import GroundingError
from grounding.timecodes import HoursOrMinutes


def read_workbook(path: Path, header_rows: int) -> dict[str, dict[int, list[object]]]:
    """Each sheet's rows that hold something, by number, up to the last column used in its first `header_rows`."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 2 * MOST_BYTES:
                raise ValueError(f"it unpacks to over {2 * MOST_BYTES // 2**20} MiB")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            return {sheet.title: _rows(sheet, header_rows) for sheet in sheets}
    except Exception as error:  # openpyxl raises whatever its XML and zip layers do.
        raise GroundingError(f"{path} can't be read as an .xlsx workbook ({error}). Save it as CSV.") from error


def _rows(sheet: Any, header_rows: int) -> dict[int, list[object]]:
    sheet.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    # Without a width, one formatted cell in the last column makes its row 16,384 cells long.
    top = sheet.iter_rows(max_row=header_rows, values_only=True)
    width = max((column for row in top for column, value in enumerate(row, 1) if value is not None), default=1)
    return {
        number: [_as_shown(cell) for cell in row]
        for number, row in enumerate(sheet.iter_rows(max_col=width), 1)
        if any(cell.value is not None for cell in row)
    }


def _as_shown(cell: Any) -> object:
    """What the person who typed a cell sees in it, where a spreadsheet stores something else."""
    from openpyxl.utils.datetime import to_excel

    # Locales and colours stand in brackets, and their letters are no part of the pattern.
    value, pattern = cell.value, re.sub(r"\[(?![hms]+\]).*?\]", "", (cell.number_format or "").lower())
    if isinstance(value, datetime.date) and (value.year > 1900 or re.search("[dy]", pattern)):
        return f"{value:%Y-%m-%d} (a date)"
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        minutes, seconds = divmod(round(to_excel(value) * 86_400, 3), 60)
        hours, minutes = divmod(int(minutes), 60)
        # Typed as 1:23, it is stored as hours and minutes, in a pattern without seconds.
        if "s" not in pattern:
            return HoursOrMinutes(f"{hours}:{minutes + seconds / 60:09.6f}".rstrip("0").rstrip("."))
        return f"{hours}:{minutes:02}:{seconds:06.3f}".removesuffix(".000")
    if isinstance(value, int) and re.fullmatch("00+", pattern):
        return f"{value:0{len(pattern)}}"
    return value
