"""Moments cut out of their videos, as files with safe names or as one joined video."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from extractors.video import DecoderProcess
from extractors.video.editing import Piece, describe_media, join
from extractors.video.files import refuse_overwriting
from extractors.video.formats import CLIP_SUFFIXES
from grounding.timecodes import format_clock
from pipeline._output.destinations import check_destination, check_replaceable, note_written
from workflows.retrieval.results import Match
from workflows.workspace.errors import InputError
from workflows.workspace.progress import SILENT, Progress

# Two of these, a number and the times fit the 255 bytes that file systems allow.
_NAME_PART_BYTES = 80


def check_clip_path(destination: Path) -> None:
    """Refuse a name that `write_clips` would refuse, before any work is done."""
    if not is_folder(destination):
        check_destination(destination, CLIP_SUFFIXES, "a clip")
    elif destination.is_file():
        raise InputError(f"{destination} is a file. Give a folder, or a name that ends in .mp4.")


def check_join_path(destination: Path) -> None:
    """Refuse a name that `write_joined` would refuse, before any work is done."""
    check_destination(destination, CLIP_SUFFIXES, "a joined video")
    check_replaceable(destination, "an earlier clip")


def write_clips(
    matches: Sequence[Match],
    destination: Path,
    frame_rates: Mapping[str, float] = {},
    *,
    copy: bool = False,
    progress: Progress = SILENT,
) -> list[Path]:
    """Cut each moment out, and return the files in the same order.

    `clip.mp4` gives that file for one moment, and `clip-1.mp4`, `clip-2.mp4` ... for several.
    A folder, or a name without a suffix, is filled with files named by video, query and time.
    """
    check_clip_path(destination)
    paths = clip_paths(matches, destination, copy)
    videos = {Path(match.video) for match in matches}
    with DecoderProcess(frame_rates=frame_rates) as decoder, progress.task("Cutting", len(paths), "clips") as advance:
        for path in paths:
            refuse_overwriting(path, videos)
            check_replaceable(path, "an earlier clip")
        for piece, path in zip(_pieces(decoder, matches), paths, strict=True):
            if copy:
                (start,) = join(decoder, [piece], path, copy=True)
                progress.say(f"{path} {_copied_from(piece, start)}")
            elif piece.media.size:
                decoder.cut(piece.media.path, piece.start_seconds, piece.end_seconds, path)
            else:
                join(decoder, [piece], path)
            note_written(path)
            advance(1)
    return paths


def write_joined(
    matches: Sequence[Match],
    destination: Path,
    frame_rates: Mapping[str, float] = {},
    *,
    copy: bool = False,
    progress: Progress = SILENT,
) -> None:
    """Write the moments as one video, in the order given."""
    check_join_path(destination)
    with DecoderProcess(frame_rates=frame_rates) as decoder:
        pieces = _pieces(decoder, matches)
        with progress.task("Joining", len(pieces), "moments") as advance:
            starts = join(decoder, pieces, destination, copy=copy, advance=advance)
    note_written(destination)
    if copy:
        for number, (piece, start) in enumerate(zip(pieces, starts, strict=True), start=1):
            progress.say(f"Part {number} of {destination} {_copied_from(piece, start)}")


def _pieces(decoder: DecoderProcess, matches: Sequence[Match]) -> list[Piece]:
    media = {video: describe_media(decoder, video) for video in dict.fromkeys(match.video for match in matches)}
    pieces = [Piece(media[match.video], match.moment.start_seconds, match.moment.end_seconds) for match in matches]
    for piece in pieces:
        if piece.start_seconds >= piece.media.duration_seconds:
            raise InputError(f"{piece.media.path} ends before {piece.start_seconds:g} s, so there is nothing to cut.")
    return pieces


def _copied_from(piece: Piece, start_seconds: float) -> str:
    early = piece.start_seconds - start_seconds
    where = f"the key frame at {format_clock(start_seconds)}" if piece.media.size else format_clock(start_seconds)
    return f"was copied without encoding, from {where}" + (f", which is {early:.2f} s early." if early > 0.005 else ".")


def is_folder(destination: Path) -> bool:
    return not destination.suffix or destination.is_dir()


def clip_paths(matches: Sequence[Match], destination: Path, copy: bool) -> list[Path]:
    numbers = [str(number).zfill(len(str(len(matches)))) for number in range(1, len(matches) + 1)]
    if is_folder(destination):
        # The number keeps the order, and keeps apart videos and queries whose names come out the same.
        return [
            destination / f"{number}_{_describe(match)}{_suffix(match, copy)}"
            for number, match in zip(numbers, matches, strict=True)
        ]
    if len(matches) == 1:
        return [destination]
    return [destination.with_stem(f"{destination.stem}-{number}") for number in numbers]


def _suffix(match: Match, copy: bool) -> str:
    """Copied streams stay in their own kind of container, or else go into Matroska, which holds nearly anything."""
    own = Path(match.video).suffix.lower()
    return ".mp4" if not copy else own if own in CLIP_SUFFIXES else ".mkv"


def _describe(match: Match) -> str:
    times = f"{match.moment.start_seconds:.1f}s-{match.moment.end_seconds:.1f}s"
    return "_".join(filter(None, [_words(Path(match.video).stem), _words(match.query), times]))


def _words(text: str) -> str:
    """Only the letters and digits, of any script, joined by dashes."""
    kept = "".join(character if unicodedata.category(character)[0] in "LMN" else " " for character in text)
    return "-".join(kept.split()).encode()[:_NAME_PART_BYTES].decode(errors="ignore").rstrip("-")
