"""`pipeline transcript`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import pipeline
from grounding.timecodes import format_clock
from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import argument, option
from pipeline._cli.terminal import Terminal


@command(
    video=argument(str, "VIDEO", "A video or audio file, or its name in the library."),
    by=option(Literal["speech", "text"], "speech|text", "What is said, or what is written on screen.", "speech"),
    export=option(Path, "FILE", "Write it to a .srt or .vtt in place of printing."),
    **options.SPEECH,
)
def transcript(terminal: Terminal, opened: "pipeline.Workspace", export: Path | None, **keywords: Any) -> None:
    """Print a video's words with their times, from its subtitles or recognised now."""
    from pipeline._output.transcripts import check_transcript_path, write_transcript

    if export:
        check_transcript_path(export)
    cues, track = opened.transcript(**keywords), keywords["by"]
    if not cues:
        what = "speech" if track == "speech" else "text on screen"
        terminal.say(f"{cues.video} has no {what}" + (f", so {export} is not written." if export else "."))
    elif export:
        write_transcript(cues, export)
        terminal.line(f"Wrote {export}.")
    else:
        rows = ([format_clock(cue.start_seconds), format_clock(cue.end_seconds), cue.text] for cue in cues)
        terminal.table(["start", "end", cues.source], rows, ">><")
    terminal.finish({"video": cues.video, "track": track, "source": cues.source, "cues": list(map(asdict, cues))})
