"""`pipeline localize`."""

import os
import shlex
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from grounding.timecodes import format_clock
from pipeline._cli import options
from pipeline._cli.queries import is_unanswered, model_fields, read_queries, show
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import InputError

if TYPE_CHECKING:
    from pipeline import Workspace


def localize(
    terminal: Terminal,
    video: Annotated[str, Argument(metavar="VIDEO", help="A video file, or a video's id in imported features.")],
    queries: Annotated[list[str] | None, Argument(metavar="QUERY...", help="Sentences, each in quotes.")] = None,
    queries_file: options.Queries = None,
    speech_model: options.SpeechModel = None,
    language: options.Language = None,
    frame_rate: options.FrameRate = None,
    outputs: dict[str, Any] = options.OUTPUTS,
    asked: dict[str, Any] = options.SEARCH,
    opened: "Workspace" = options.COMPUTE,
) -> None:
    """Find the moments of one video that sentences describe."""
    from pipeline._output.files import OutputFiles

    # Unlike Path's own test, this one is not upset by a query that is too long for a name.
    if queries and os.path.isfile(queries[-1]) and " " in video and not os.path.exists(video):  # noqa: PTH110, PTH113
        raise InputError(f"The video comes first: {shlex.join(['pipeline', 'localize', queries[-1], video])}")
    OutputFiles(**outputs)  # A wrong name is refused before the work.
    texts = read_queries(queries or [], queries_file, asked["image"], terminal)
    asked = asked | {"speech_model": speech_model, "language": language, "frame_rate": frame_rate}
    results = opened.localize(video, texts, **asked) if texts else [opened.localize(video, **asked)]
    files, first = opened.save(results, **outputs), results[0]
    terminal.line(f"{video} ({format_clock(first.duration_seconds)}), answered by {first.model}")
    shown = [
        show(terminal, result, with_videos=False)
        | ({"word_attention": result.word_attention} if result.word_attention else {})
        for result in results
    ]
    summary = {"video": video, "duration": first.duration_seconds, **model_fields(first), "results": shown}
    terminal.finish(summary | {"files": files}, failed=any(map(is_unanswered, results)))
