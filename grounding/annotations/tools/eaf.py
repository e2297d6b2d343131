"""ELAN's own .eaf files, through pympi."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from grounding.annotations.annotation import Annotation, Problems
from grounding.annotations.document import InputFile
from grounding.annotations.table import plain_row, read_rows
from grounding.errors import GroundingError

# It ends the name of a tier that holds a model's events.
PREDICTED = " (predicted)"


def recognises(document: InputFile) -> bool:
    return bool(re.match(r"\s*(<\?xml[^>]*>\s*)?<ANNOTATION_DOCUMENT\b", document.text or ""))


def read(document: InputFile, problems: Problems) -> Iterator[Annotation]:
    """An annotation's text is the query, or else its tier's name."""
    from pympi import Eaf

    try:
        eaf = Eaf(document.path, suppress_version_warning=True)
        # A tier that depends on another has no times of its own, and comments on that one.
        tiers = {name: eaf.get_annotation_data_for_tier(name) for name, tier in eaf.tiers.items() if tier[0]}
    except Exception as error:  # pympi raises a bare Exception for bad XML.
        raise GroundingError(f"{document.path} is a damaged ELAN file ({error}).") from error
    media: dict[str, str] = min(
        eaf.media_descriptors, key=lambda own: "video" not in own.get("MIME_TYPE", ""), default={}
    )
    url, origin_ms = media.get("MEDIA_URL", ""), int(media.get("TIME_ORIGIN") or 0)
    video = re.sub(r"^file:(//)?(/(?=\w:))?", "", unquote(url)) if url.startswith("file:") else url
    video = video or problems.video_from_file_name()
    for tier, annotations in tiers.items():
        timed = sorted(own for own in annotations if None not in own[:2])
        problems.left_out("annotations without times", [f"tier {tier!r}"] * (len(annotations) - len(timed)))
        rows = [
            # ELAN has no annotation without a length, so its shortest one is a point.
            plain_row(
                f"tier {tier!r}, annotation {number}",
                video,
                origin_ms + start,
                origin_ms + (end if end - start > 1 else start),
                text or tier.removesuffix(PREDICTED),
                unit_seconds=0.001,
            )
            for number, (start, end, text) in enumerate(timed, 1)
        ]
        extra = (("status", "predicted"),) if tier.endswith(PREDICTED) else ()
        yield from (replace(row, extra=extra) for row in read_rows(rows, problems, from_tool=True))
