"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Workspace = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where features and runs are kept; else PIPELINE_WORKSPACE, else .pipeline."),
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Debug = Annotated[bool, Option("--debug", help="Show the traceback of an error.")]
Device = Annotated[str, Option(metavar="NAME", help="auto (CUDA, then MPS, then CPU), cpu, cuda, cuda:N or mps.")]
Weights = Annotated[Path | None, Option(metavar="FILE", help="The backbone's weights, in place of a download.")]
Fast = Annotated[bool, Option("--fast", help="Accept quicker, slightly less exact features.")]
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
Top = Annotated[int, Option(metavar="K", help="How many moments to give for a query.")]
Queries = Annotated[Path | None, Option("--queries", metavar="FILE", help="A text file with a query on each line.")]
Clip = Annotated[
    Path | None,
    Option(metavar="FILE", help="Cut each query's best moment out to a video file, or all its moments into a folder."),
]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the timeline to a .png, .svg or .pdf.")]
Export = Annotated[Path | None, Option(metavar="FILE", help="Write the moments to a .csv, .vtt or .edl.")]
Stride = Annotated[float | None, Option(metavar="SECONDS", help="The time from one row to the next.")]
