"""`pipeline serve`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import InputError

if TYPE_CHECKING:
    from pipeline import Workspace


def serve(
    terminal: Terminal,
    videos: options.Videos = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="PORT", min=0, max=65535, help="0 takes any free one.")] = 8000,
    token: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="PIPELINE_TOKEN", help="What a browser must show; made up if one is needed."),
    ] = None,
    vlm: dict[str, Any] = options.SEARCH.only("vlm", "vlm_model", "vlm_frames"),
    opened: "Workspace" = options.COMPUTE,
) -> None:
    """Search, play, label and train in a browser (the serve extra)."""
    try:
        from pipeline._web.server import serve_page
    except ModuleNotFoundError as error:
        raise InputError('The page needs the serve extra: pip install ".[serve]" in the project\'s folder.') from error

    def announce(url: str) -> None:
        terminal.line(f"Open {url} (Ctrl-C stops it)")
        terminal.finish({"url": url})

    serve_page(opened, videos or [], host, port, token, vlm, announce)
