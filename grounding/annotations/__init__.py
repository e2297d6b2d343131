"""Annotation files, told apart by their content."""

from dataclasses import replace
from pathlib import Path

from grounding.annotations import activitynet, charades, qvhighlights, records, spreadsheet
from grounding.annotations.annotation import Annotation, AnnotationFile, Cleaned, Problems, clean
from grounding.annotations.document import InputFile
from grounding.annotations.tools import audacity, eaf, label_studio, via
from grounding.errors import GroundingError

__all__ = ["EXAMPLE", "Annotation", "AnnotationFile", "Cleaned", "clean", "read_annotations"]

EXAMPLE = """\
video,start,end,query
kitchen.mp4,4.0,9.5,a woman slices a kiwi
kitchen.mp4,1:23,1:41.5,she washes the knife"""

# Each has `recognises(document)` and `read(document, problems)`. The first that recognises a file reads it.
_FORMATS = (eaf, activitynet, qvhighlights, label_studio, via, records, charades, audacity, spreadsheet)


def read_annotations(path: Path, may_be_empty: bool = False) -> AnnotationFile:
    """Every row of the file as it stands, or one error that lists all the bad rows."""
    document = InputFile.load(path)
    problems = Problems(path)
    reader = next(candidate for candidate in _FORMATS if candidate.recognises(document))
    rows = tuple(reader.read(document, problems))
    problems.raise_any()
    if not rows and not may_be_empty:
        verdict = f"{path} has no annotations in it. A file looks like this:"
        raise GroundingError("\n".join([*problems.notes, verdict, EXAMPLE]))
    # A video that has a model's events was not coded by hand, so a confirmed event speaks only of itself.
    predicted = {row.video for row in rows if row.cell("status") == "predicted"}
    rows = tuple(
        replace(row, correct=True) if row.video in predicted and row.correct is None and not row.is_unchecked else row
        for row in rows
    )
    return AnnotationFile(path, rows, document.notes + problems.notes)
