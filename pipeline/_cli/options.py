"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from grounding.errors import GroundingError
from grounding.timecodes import parse_seconds


def _seconds(text: str) -> float:
    try:
        return parse_seconds(text)
    except GroundingError as error:
        raise BadParameter(str(error)) from error


Workspace = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where features and runs are kept; else PIPELINE_WORKSPACE, else .pipeline."),
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Debug = Annotated[bool, Option("--debug", help="Show the traceback of an error.")]
Device = Annotated[str, Option(metavar="NAME", help="auto (CUDA, then MPS, then CPU), cpu, cuda, cuda:N or mps.")]
Weights = Annotated[Path | None, Option(metavar="FILE", help="The backbone's weights, in place of a download.")]
Fast = Annotated[
    bool, Option("--fast", help="Accept quicker, slightly less exact features. A query skims unseen long videos.")
]
FrameRate = Annotated[
    float | None,
    Option(metavar="FPS", help="The rate of bare camera streams, such as .h264. Remembered."),
]
Videos = Annotated[list[Path] | None, Option(metavar="PATH", help="A folder of videos, or one video. Repeatable.")]
Features = Annotated[
    str | None, Option(metavar="NAME", help="An import's or a backbone's name, or a feature set's id.")
]
Run = Annotated[str | None, Option(metavar="NAME_OR_PATH", help="A run of the workspace, or any checkpoint.")]
ZeroShot = Annotated[bool, Option("--zero-shot", help="Answer without a trained model.")]
Top = Annotated[
    int | None,
    Option(metavar="K", help="How many moments to give for a query; by default 5 in a video, 10 in a search."),
]
All = Annotated[bool, Option("--all", help="Give every occurrence once, and nothing else.")]
MinScore = Annotated[float | None, Option(metavar="SCORE", help="Leave out moments that score less, from 0 to 1.")]
From = Annotated[
    float | None, Option("--from", metavar="TIME", parser=_seconds, help="Look only from here on, such as 90 or 1:30.")
]
To = Annotated[float | None, Option("--to", metavar="TIME", parser=_seconds, help="Look only up to here.")]
Image = Annotated[Path | None, Option(metavar="FILE", help="Look for this picture, in place of a sentence.")]
By = Annotated[
    list[str] | None,
    Option(metavar="picture|speech|text", help="Search only these tracks; by default all. Repeatable."),
]
Vlm = Annotated[
    str | None, Option(metavar="URL", help="Send frames for a second look to a large model behind the OpenAI chat API.")
]
VlmModel = Annotated[str | None, Option(metavar="NAME", help="That model's name on its server.")]
VlmFrames = Annotated[int | None, Option(metavar="N", help="The most frames to send it for a query; by default 64.")]
SpeechModel = Annotated[
    str | None, Option(metavar="NAME", help="The Whisper model; at first openai/whisper-base. Remembered.")
]
Language = Annotated[str | None, Option(metavar="CODE", help="The spoken language, such as de, or auto. Remembered.")]
Queries = Annotated[Path | None, Option("--queries", metavar="FILE", help="A text file with a query on each line.")]
Clip = Annotated[
    Path | None,
    Option(metavar="FILE", help="Cut each query's best moment out to a video file, or all its moments into a folder."),
]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the timeline to a .png, .svg or .pdf.")]
Export = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write the moments to a .csv or .vtt, or a timeline: .otio, .xml, .fcpxml, .edl."),
]
Join = Annotated[Path | None, Option(metavar="FILE", help="Join the moments into one video.")]
Pad = Annotated[float, Option(metavar="SECONDS", help="Add this much before and after each moment that is written.")]
Copy = Annotated[bool, Option("--copy", help="Cut without encoding again, from the key frame before.")]
Nearest = Annotated[bool, Option("--nearest", help="Also write the moments that don't fit to clips and exports.")]
Stride = Annotated[float | None, Option(metavar="SECONDS", help="The time from one row to the next.")]
