"""`pipeline backbones` and `pipeline presets`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument

from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import InputError


def backbones(terminal: Terminal) -> None:
    """List the networks that turn video into features."""
    from extractors.backbones import broken_plugins, catalogue

    for cause in broken_plugins():
        terminal.warn(cause)

    def figure(value: float, name: str) -> str:
        return "varies" if ":" in name else f"{value:,.4g}"

    terminal.table(
        ["name", "width", "MB", "GFLOP per video second", "answers untrained", "licence of the weights"],
        (
            [
                info.name,
                *(
                    figure(value, info.name)
                    for value in (info.dimension, info.download_megabytes, info.gflops_per_video_second)
                ),
                "yes" if info.has_text_tower else "no",
                info.licence,
            ]
            for info in catalogue()
        ),
        "<>>><<",
    )
    terminal.finish({"backbones": [asdict(info) for info in catalogue()]})


def presets(
    terminal: Terminal,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Show this preset's settings.")] = None,
) -> None:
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
