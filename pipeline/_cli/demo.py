"""`pipeline demo`: the whole path, on videos that it draws."""

import json as json_module
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pipeline._cli import options
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import PipelineError


def demo(
    terminal: Terminal,
    folder: Annotated[Path, Option(metavar="DIR", help="Where the videos and the results go.")] = Path("pipeline-demo"),
    device: options.Device = "auto",
    workspace: Annotated[Path | None, Option(metavar="DIR", help="By default a new one in --folder.")] = None,
) -> None:
    """Draw a few videos, then extract, train and localize on them."""
    workspace = workspace or folder / "workspace"
    from pipeline._demo import draw_demo

    terminal.say(f"Drawing cartoon videos into {folder}. They show the steps, and say nothing about real footage.")
    drawn = draw_demo(folder)
    common = ["--workspace", str(workspace), *(["--device", device] if device != "auto" else [])]
    example = drawn.example
    steps = {
        "extract": ["--videos", str(drawn.training_videos), "--backbone", "siglip2"],
        "train": ["--glove", "none"],
        "evaluate": ["--annotations", str(drawn.test_annotations)],
        "localize": [str(example.video), example.query, "--top", "3", "--plot", str(folder / "answer.png")],
    }
    results = {}
    for command, arguments in steps.items():
        if command == "evaluate":
            terminal.say("\nNow on videos that it has not trained on.")
        results[command] = _run(terminal, [command, *arguments, *common])
    terminal.line(f"\nIt was drawn from {example.start_seconds:g} s to {example.end_seconds:g} s.")
    terminal.line('On a video of your own: pipeline localize video.mp4 "a woman slices a kiwi"')
    terminal.finish(results | {"drawn": True, "truth": {"start": example.start_seconds, "end": example.end_seconds}})


def _run(terminal: Terminal, arguments: list[str]) -> Any:
    terminal.say(f"\n$ {shlex.join(['pipeline', *arguments])}")
    command = [sys.executable, "-P", "-m", "pipeline", *arguments, *(["--json"] if terminal.as_json else [])]
    finished = subprocess.run(command, stdout=subprocess.PIPE if terminal.as_json else None, check=False)
    if finished.returncode:
        raise PipelineError(f"The demo's `pipeline {arguments[0]}` failed.")
    return json_module.loads(finished.stdout) if terminal.as_json else None
