"""`pipeline transcript`."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from grounding.timecodes import format_clock
from pipeline._cli import options
from pipeline._cli.terminal import Terminal

if TYPE_CHECKING:
    from pipeline import Workspace


class Track(StrEnum):
    speech = "speech"
    text = "text"


def transcript(
    terminal: Terminal,
    opened: "Workspace",
    video: Annotated[str, Argument(metavar="VIDEO", help="A video or audio file, or its name in the library.")],
    by: Annotated[
        Track, Option(metavar="speech|text", help="What is said, or what is written on screen.")
    ] = Track.speech,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Write it to a .srt or .vtt in place of printing.")
    ] = None,
    speech_model: options.SpeechModel = None,
    language: options.Language = None,
) -> None:
    """Print a video's words with their times, from its subtitles or recognised now."""
    from pipeline._output.transcripts import check_transcript_path, write_transcript
    from workflows.extraction import tracks
    from workflows.retrieval.opening import find_video

    if export:
        check_transcript_path(export)
    context = opened.context
    file = find_video(context, video)
    tracks.remember_track_choice(context.workspace, tracks.TrackChoice(None, None, speech_model, language))
    timed, source = tracks.transcript(context, file, by.value)
    if not timed.cues:
        what = "speech" if by == Track.speech else "text on screen"
        terminal.say(f"{file.path} has no {what}" + (f", so {export} is not written." if export else "."))
    elif export:
        write_transcript(timed.cues, export)
        terminal.line(f"Wrote {export}.")
    else:
        rows = ([format_clock(cue.start_seconds), format_clock(cue.end_seconds), cue.text] for cue in timed.cues)
        terminal.table(["start", "end", source], rows, ">><")
    terminal.finish({"video": file.path, "track": by.value, "source": source, "cues": list(map(asdict, timed.cues))})
