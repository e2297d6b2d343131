"""Moments cut out of their videos, as files with safe names."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from extractors.video import CLIP_SUFFIXES, DecoderProcess
from extractors.video.files import refuse_overwriting
from pipeline._output.destinations import check_destination, check_replaceable
from workflows.answering.results import Match
from workflows.workspace.errors import InputError

# Two of these, a number and the times fit the 255 bytes that file systems allow.
_NAME_PART_BYTES = 80


def check_clip_path(destination: Path) -> None:
    """Refuse a name that `write_clips` would refuse, before any work is done."""
    if not _is_folder(destination):
        check_destination(destination, CLIP_SUFFIXES, "a clip")
    elif destination.is_file():
        raise InputError(f"{destination} is a file. Give a folder, or a name that ends in .mp4.")


def write_clips(matches: Sequence[Match], destination: Path, frame_rates: Mapping[str, float] = {}) -> list[Path]:
    """Cut each moment out, and return the files in the same order.

    `clip.mp4` gives that file for one moment, and `clip-1.mp4`, `clip-2.mp4` ... for several.
    A folder, or a name without a suffix, is filled with files named by video, query and time.
    """
    check_clip_path(destination)
    paths = _clip_paths(matches, destination)
    videos = {Path(match.video) for match in matches}
    with DecoderProcess(frame_rates=frame_rates) as decoder:
        for path in paths:
            refuse_overwriting(path, videos)
            check_replaceable(path, lambda file: decoder.probe(file).is_cut_clip, "an earlier clip")
        for match, path in zip(matches, paths, strict=True):
            decoder.cut(match.video, match.moment.start_seconds, match.moment.end_seconds, path)
    return paths


def _is_folder(destination: Path) -> bool:
    return not destination.suffix or destination.is_dir()


def _clip_paths(matches: Sequence[Match], destination: Path) -> list[Path]:
    numbers = [str(number).zfill(len(str(len(matches)))) for number in range(1, len(matches) + 1)]
    if _is_folder(destination):
        # The number keeps the order, and keeps apart videos and queries whose names come out the same.
        return [
            destination / f"{number}_{_describe(match)}.mp4" for number, match in zip(numbers, matches, strict=True)
        ]
    if len(matches) == 1:
        return [destination]
    return [destination.with_stem(f"{destination.stem}-{number}") for number in numbers]


def _describe(match: Match) -> str:
    times = f"{match.moment.start_seconds:.1f}s-{match.moment.end_seconds:.1f}s"
    return "_".join(filter(None, [_words(Path(match.video).stem), _words(match.query), times]))


def _words(text: str) -> str:
    """Only the letters and digits, of any script, joined by dashes."""
    kept = "".join(character if unicodedata.category(character)[0] in "LMN" else " " for character in text)
    return "-".join(kept.split()).encode()[:_NAME_PART_BYTES].decode(errors="ignore").rstrip("-")
