"""`pipeline serve`."""

from typing import Annotated

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import running
from workflows.workspace.errors import InputError


def serve(
    videos: options.Videos = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="PORT", min=0, max=65535, help="0 takes any free one.")] = 8000,
    token: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="PIPELINE_TOKEN", help="What a browser must show; made up if one is needed."),
    ] = None,
    vlm: options.Vlm = None,
    vlm_model: options.VlmModel = None,
    vlm_frames: options.VlmFrames = None,
    weights: options.Weights = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    workspace: options.Workspace = None,
    json: options.Json = False,
    debug: options.Debug = False,
) -> None:
    """Search, play, label and train in a browser (the serve extra)."""
    with running(workspace, json, debug, device=device, weights=weights, fast=fast) as (opened, terminal):
        from pipeline._keywords import vlm_settings

        try:
            from pipeline._web.server import serve_page
        except ModuleNotFoundError as error:
            raise InputError(
                'The page needs the serve extra: pip install ".[serve]" in the project\'s folder.'
            ) from error

        def announce(url: str) -> None:
            terminal.line(f"Open {url} (Ctrl-C stops it)")
            terminal.finish({"url": url})

        serve_page(opened, videos or [], host, port, token, vlm_settings(vlm, vlm_model, vlm_frames), announce)
