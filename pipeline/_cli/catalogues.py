"""`pipeline backbones`, `presets` and `download`: the models that there are, apart from any workspace."""

import logging
from dataclasses import asdict

from pipeline._cli.command import command
from pipeline._cli.options import argument
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import InputError


@command()
def backbones(terminal: Terminal, _: object) -> None:
    """List the networks that turn video into features."""
    from extractors.backbones import broken_plugins, catalogue

    for cause in broken_plugins():
        terminal.warn(cause)

    rows = []
    for info in catalogue():
        figures = info.dimension, info.download_megabytes, info.gflops_per_video_second
        cells = ("varies" if ":" in info.name else f"{figure:,.4g}" for figure in figures)
        rows.append([info.name, *cells, "yes" if info.has_text_encoder else "no", info.licence])
    header = ["name", "width", "MB", "GFLOP per video second", "answers untrained", "licence of the weights"]
    terminal.table(header, rows, "<>>><<")
    terminal.finish({"backbones": [asdict(info) for info in catalogue()]})


@command(name=argument(str, "[NAME]", "Show this preset's settings.", None))
def presets(terminal: Terminal, _: object, name: str | None) -> None:
    """List the presets, or every setting of one."""
    from workflows.runs.settings import describe_preset, preset_names, read_preset

    if name is None:
        described = {}
        for preset in preset_names():
            try:
                described[preset] = read_preset(preset).get("description", "")
            except InputError as error:  # A plug-in's.
                terminal.warn(error.reason)
        terminal.table(["name", "description"], described.items(), "<<")
        terminal.finish({"presets": described})
        return
    settings = describe_preset(name)
    if "model" not in settings:
        terminal.say(f"{name} names no model, so training chooses one, and the settings that are not listed here.")
    rows = ([key, value, meaning or ""] for key, (value, meaning) in settings.items() if key != "model")
    terminal.table(["setting", "value", "meaning"], rows, "<<<")
    terminal.finish({"settings": {key: value for key, (value, _) in settings.items()}})


@command(
    names=argument(
        list[str],
        "[NAME]...",
        "A backbone, hf:NAME, the GloVe set 6B or 840B, sentence-encoder, multilingual-encoder, whisper or"
        " whisper:NAME."
        " By default c3d, siglip2 and 6B.",
        None,
    )
)
def download(terminal: Terminal, _: object, names: list[str] | None) -> None:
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
