"""The options that several commands share."""

from dataclasses import Field, fields
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from grounding.errors import GroundingError
from grounding.timecodes import parse_seconds
from workflows.options import SearchOptions


class Flags(dict[str, Any]):
    """Flags that several commands take, each by its name. A command declares them as one parameter's default."""

    def only(self, *names: str) -> Any:
        return Flags({name: self[name] for name in names})


def _flags(**flags: tuple[Any, Any]) -> Any:
    """From each flag's annotation and default."""
    return Flags(
        {
            name: Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in flags.items()
        }
    )


def _search_flag(option: Field) -> tuple[Any, Any]:
    name, about = option.name.strip("_").replace("_", "-"), option.metadata
    flag = Option(
        f"--{name}",
        metavar=about["metavar"],
        help=about["help"],
        parser=_seconds if about["metavar"] == "TIME" else None,
    )
    return Annotated[option.type, flag], option.default


def _seconds(text: str) -> float:
    try:
        return parse_seconds(text)
    except GroundingError as error:
        raise BadParameter(str(error)) from error


Device = Annotated[str, Option(metavar="NAME", help="auto (CUDA, then MPS, then CPU), cpu, cuda, cuda:N or mps.")]
Weights = Annotated[Path | None, Option(metavar="FILE", help="The backbone's weights, in place of a download.")]
Fast = Annotated[
    bool,
    Option("--fast", help="Accept quicker, slightly less exact features. A query reads part of an unseen long video."),
]
FrameRate = Annotated[
    float | None,
    Option(metavar="FPS", help="The rate of bare camera streams, such as .h264. Remembered."),
]
Videos = Annotated[list[Path] | None, Option(metavar="PATH", help="A folder of videos, or one video. Repeatable.")]
Features = Annotated[
    str | None, Option(metavar="NAME", help="An import's or a backbone's name, or a feature set's id.")
]
SpeechModel = Annotated[
    str | None, Option(metavar="NAME", help="The Whisper model; at first openai/whisper-base. Remembered.")
]
Language = Annotated[str | None, Option(metavar="CODE", help="The spoken language, such as de, or auto. Remembered.")]
Queries = Annotated[Path | None, Option("--queries", metavar="FILE", help="A text file with a query on each line.")]
Clip = Annotated[
    Path | None,
    Option(metavar="FILE", help="Cut each query's best moment out to a video file, or all that fit into a folder."),
]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the timeline to a .png, .svg or .pdf.")]
Export = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write the moments to a .csv or .vtt, or a timeline: .otio, .xml, .fcpxml, .edl."),
]
Join = Annotated[Path | None, Option(metavar="FILE", help="Join the moments into one video.")]
Pad = Annotated[float, Option(metavar="SECONDS", help="Add this much before and after each moment that is written.")]
Copy = Annotated[bool, Option("--copy", help="Cut without encoding again, from the key frame before.")]
Nearest = Annotated[bool, Option("--nearest", help="Also write the listed moments that don't fit.")]
Stride = Annotated[float | None, Option(metavar="SECONDS", help="The time from one row to the next.")]

_WORKSPACE = Option(metavar="DIR", help="Where features and runs are kept; else PIPELINE_WORKSPACE, else .pipeline.")
EVERYWHERE = _flags(
    workspace=(Annotated[Path | None, _WORKSPACE], None),
    json=(Annotated[bool, Option("--json", help="Print the result as one JSON object.")], False),
    debug=(Annotated[bool, Option("--debug", help="Show the traceback of an error.")], False),
)
COMPUTE = _flags(weights=(Weights, None), fast=(Fast, False), device=(Device, "auto"))
SEARCH = _flags(**{option.name: _search_flag(option) for option in fields(SearchOptions)})
OUTPUTS = _flags(
    clip=(Clip, None),
    plot=(Plot, None),
    export=(Export, None),
    join=(Join, None),
    pad=(Pad, 0.0),
    copy=(Copy, False),
    nearest=(Nearest, False),
)
SPEECH = _flags(speech_model=(SpeechModel, None), language=(Language, None))
