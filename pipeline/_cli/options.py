"""How a flag is declared, and the flags that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from grounding.errors import GroundingError
from grounding.timecodes import parse_seconds
from workflows.options import FILTERS, SearchOptions

# From a keyword to the parameter that Typer reads.
Flag = Callable[[str], Parameter]
REQUIRED = Parameter.empty


def option(kind: Any, metavar: str | None, help: str, default: Any = None, flag: str = "", **more: Any) -> Flag:
    """It is spelled like its keyword, unless `flag` says otherwise. `more` goes to Typer."""

    def parameter(name: str) -> Parameter:
        info = Option(flag or f"--{name.strip('_').replace('_', '-')}", metavar=metavar, help=help, **more)
        return Parameter(name, Parameter.KEYWORD_ONLY, annotation=Annotated[kind, info], default=default)

    return parameter


def switch(help: str) -> Flag:
    return option(bool, None, help, False)


def argument(kind: Any, metavar: str, help: str, default: Any = REQUIRED) -> Flag:
    annotation: Any = Annotated[kind, Argument(metavar=metavar, help=help)]
    return lambda name: Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def only(flags: dict[str, Flag], *names: str) -> dict[str, Flag]:
    return {name: flags[name] for name in names}


def take(keywords: dict[str, Any], flags: dict[str, Flag]) -> dict[str, Any]:
    """Remove these flags' values from `keywords`, and return them."""
    return {name: keywords.pop(name) for name in flags}


def _seconds(text: str) -> float:
    try:
        return parse_seconds(text)
    except GroundingError as error:
        raise BadParameter(str(error)) from error


VIDEOS = option(list[Path], "PATH", "A folder of videos, or one video. Repeatable.")
FRAME_RATE = option(float, "FPS", "The rate of bare camera streams, such as .h264. Remembered.")
FEATURES = option(list[str], "NAME", "An import's or a backbone's name, or a feature set's id. Repeat it to join sets.")

EVERYWHERE = {
    "workspace": option(Path, "DIR", "Where features and runs are kept; else PIPELINE_WORKSPACE, else .pipeline."),
    "json": switch("Print the result as one JSON object."),
    "debug": switch("Show the traceback of an error."),
}
COMPUTE = {
    "weights": option(Path, "FILE", "The backbone's weights, in place of a download."),
    "fast": switch("Accept quicker, slightly less exact features. A query reads part of an unseen long video."),
    "device": option(str, "NAME", "auto (CUDA, then MPS, then CPU), cpu, cuda, cuda:N or mps.", "auto"),
}
SEARCH = {
    field.name: option(field.type, metavar, help, field.default, parser=_seconds if metavar == "TIME" else None)
    for field in fields(SearchOptions)
    for metavar, help in [(field.metadata["metavar"], field.metadata["help"])]
}
FILTER = {name: SEARCH.pop(name) for name in FILTERS}
VLM = only(SEARCH, "vlm", "vlm_model", "vlm_frames")
OUTPUTS = {
    "clip": option(Path, "FILE", "Cut each query's best moment out to a video file, or all that fit into a folder."),
    "plot": option(Path, "FILE", "Draw the timeline to a .png, .svg or .pdf."),
    "export": option(Path, "FILE", "Write the moments to a .csv or .vtt, or a timeline: .otio, .xml, .fcpxml, .edl."),
    "join": option(Path, "FILE", "Join the moments into one video."),
    "pad": option(float, "SECONDS", "Add this much before and after each moment that is written.", 0.0),
    "copy": switch("Cut without encoding again, from the key frame before."),
    "nearest": switch("Also write the listed moments that don't fit."),
}
SPEECH = {
    "speech_model": option(str, "NAME", "The Whisper model; at first openai/whisper-base. `extract` remembers it."),
    "language": option(str, "CODE", "The spoken language, such as de, or auto. `extract` remembers it."),
}
