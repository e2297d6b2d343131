"""Moments as files for other programs: a spreadsheet, subtitles, or an editor's timeline."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from extractors.video.files import replacing
from grounding.annotations.table import as_spreadsheet_text
from grounding.timed_text import Cue
from pipeline._output.destinations import check_destination, check_replaceable, note_written
from pipeline._output.text import csv_text, matched_words, one_line, subtitle_text
from pipeline._output.timelines import edl, fcp7, fcpxml, otio
from pipeline._output.timelines.timeline import read_clips
from workflows.retrieval.results import Match
from workflows.workspace.errors import InputError
from workflows.workspace.progress import SILENT, Progress

_TIMELINE_WRITERS = {".edl": edl.write, ".otio": otio.write, ".xml": fcp7.write, ".fcpxml": fcpxml.write}
EXPORT_SUFFIXES = (".csv", ".vtt", *_TIMELINE_WRITERS)


def check_export_path(destination: Path) -> None:
    """Refuse a name that `write_export` would refuse, before any work is done."""
    check_destination(destination, EXPORT_SUFFIXES, "an export")
    check_replaceable(destination, "an earlier export")
    if destination.suffix.lower() == ".otio" and not find_spec("opentimelineio"):
        raise InputError("An .otio file needs OpenTimelineIO: pip install opentimelineio. Or export to .xml.")


def write_export(
    matches: Sequence[Match], destination: Path, frame_rates: Mapping[str, float] = {}, progress: Progress = SILENT
) -> list[Path]:
    """Write what the suffix says, and return the files: an edit list of mixed frame rates gives several."""
    check_export_path(destination)
    suffix = destination.suffix.lower()
    if suffix not in _TIMELINE_WRITERS:
        texts = {destination: _csv(matches) if suffix == ".csv" else _webvtt(matches)}
    else:
        clips = read_clips(matches, frame_rates, progress)
        texts = {destination: _TIMELINE_WRITERS[suffix](clips)}
        if suffix == ".edl" and len(by_rate := edl.write_by_rate(clips)) > 1:
            texts |= {destination.with_stem(f"{destination.stem}-{rate}fps"): text for rate, text in by_rate.items()}
            progress.warn(
                "These videos differ in frame rate, and most editors read an edit list at one rate. "
                "Use the list that is written for each rate, or export to .xml."
            )
    for path in texts:
        check_export_path(path)
    for path, text in texts.items():
        with replacing(path, sources={Path(match.video) for match in matches}) as temporary:
            temporary.write_bytes(text.encode(errors="replace"))
        note_written(path)
    return list(texts)


def _csv(matches: Sequence[Match]) -> str:
    rows = [["video", "start", "end", "query", "rank", "score", "track", "words"]]
    for match in matches:
        moment = match.moment
        video, query, track, words = map(
            as_spreadsheet_text, (match.video, match.query, moment.track, moment.words or "")
        )
        start, end = f"{moment.start_seconds:.3f}", f"{moment.end_seconds:.3f}"
        rows.append([video, start, end, query, str(match.rank), f"{moment.score:.4f}", track, words])
    # A table of pictures alone keeps to the six columns that programs may count on.
    columns = 8 if any(matched_words(match.moment) for match in matches) else 6
    rows = [row[:columns] for row in rows]
    if any(match.moment.labelled for match in matches):
        statuses = ["status", *("confirmed" if match.moment.labelled else "predicted" for match in matches)]
        rows = [[*row, status] for row, status in zip(rows, statuses, strict=True)]
    text = csv_text(rows)
    # Without a byte order mark, Excel reads the file in the local code page.
    return text if text.isascii() else "\ufeff" + text


def _webvtt(matches: Sequence[Match]) -> str:
    if (videos := len({Path(match.video) for match in matches})) > 1:
        raise InputError(f"WebVTT describes one video, and these moments come from {videos}. Export to .csv or .edl.")
    cues = []
    for match in sorted(matches, key=lambda match: match.moment.start_seconds):
        caption = f"{one_line(match.query)} (#{match.rank})\n{matched_words(match.moment)}"
        cues.append(Cue(match.moment.start_seconds, match.moment.end_seconds, caption.rstrip()))
    return subtitle_text(cues, is_webvtt=True)
