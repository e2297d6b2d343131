"""`pipeline serve`."""

from pathlib import Path
from typing import Any

import pipeline
from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import option
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import InputError


@command(
    videos=options.VIDEOS,
    host=option(str, "ADDRESS", "Any address but loopback needs a token.", "127.0.0.1"),
    port=option(int, "PORT", "0 takes any free one.", 8000, min=0, max=65535),
    token=option(str, "SECRET", "What a browser must show; made up if one is needed.", envvar="PIPELINE_TOKEN"),
    **options.VLM,
    **options.COMPUTE,
)
def serve(terminal: Terminal, opened: "pipeline.Workspace", videos: list[Path] | None, **keywords: Any) -> None:
    """Search, play, label and train in a browser (the serve extra)."""
    try:
        from pipeline._web.server import serve_page
    except ModuleNotFoundError as error:
        raise InputError('The page needs the serve extra: pip install ".[serve]" in the project\'s folder.') from error

    def announce(url: str) -> None:
        terminal.line(f"Open {url} (Ctrl-C stops it)")
        terminal.finish({"url": url})

    if videos:
        opened.library(add=videos)
    compute, vlm = options.take(keywords, options.COMPUTE), options.take(keywords, options.VLM)
    serve_page(opened.path, compute, vlm, announce, **keywords)
