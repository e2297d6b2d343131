"""`pipeline download`."""

import logging
from typing import Annotated

from typer import Argument

from pipeline._cli.terminal import Terminal

Names = Annotated[
    list[str] | None,
    Argument(
        metavar="[NAME]...",
        help="A backbone, hf:NAME, the GloVe set 6B or 840B, sentence-encoder, whisper or whisper:NAME."
        " By default c3d, siglip2 and 6B.",
    ),
]


def download(terminal: Terminal, names: Names = None) -> None:
    """Download what a later run without a network needs."""
    from extractors.errors import DownloadError
    from extractors.prefetch import DEFAULT_NAMES, fetcher

    fetchers = {name: fetcher(name) for name in names or DEFAULT_NAMES}
    ready, failed = [], []
    for name, fetch in fetchers.items():
        try:
            path = fetch()
        except DownloadError as error:
            failed.append({"name": name, "error": error.reason.splitlines()[0]})
            terminal.log(logging.ERROR, failed[-1]["error"], None)
        else:
            ready.append({"name": name, "path": str(path) if path else None})
            terminal.line(f"{name}: {path or 'needs no download'}")
    if failed:
        terminal.say("Check the network, or name a mirror in PIPELINE_MIRROR and HF_ENDPOINT.")
    terminal.finish({"ready": ready, "failed": failed}, failed=bool(failed))
