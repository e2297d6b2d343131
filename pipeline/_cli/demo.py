"""`pipeline demo`: the whole path, on videos that it draws."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from pipeline._cli import options
from pipeline._cli.command import command
from pipeline._cli.options import option
from pipeline._cli.terminal import Terminal
from workflows.workspace.errors import PipelineError


@command(
    folder=option(Path, "DIR", "Where the videos and the results go.", Path("pipeline-demo")),
    device=options.COMPUTE["device"],
    workspace=option(Path, "DIR", "By default a new one in --folder."),
)
def demo(terminal: Terminal, _: object, folder: Path, device: str, workspace: Path | None) -> None:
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
    for step, arguments in steps.items():
        if step == "evaluate":
            terminal.say("\nNow on videos that it has not trained on.")
        results[step] = _run(terminal, [step, *arguments, *common])
    terminal.line(f"\nIt was drawn from {example.start_seconds:g} s to {example.end_seconds:g} s.")
    terminal.line('On a video of your own: pipeline localize video.mp4 "a woman slices a kiwi"')
    terminal.finish(results | {"drawn": True, "truth": {"start": example.start_seconds, "end": example.end_seconds}})


def _run(terminal: Terminal, arguments: list[str]) -> Any:
    terminal.say(f"\n$ {shlex.join(['pipeline', *arguments])}")
    line = [sys.executable, "-P", "-m", "pipeline", *arguments, *(["--json"] if terminal.as_json else [])]
    finished = subprocess.run(line, stdout=subprocess.PIPE if terminal.as_json else None, check=False)
    if finished.returncode:
        raise PipelineError(f"The demo's `pipeline {arguments[0]}` failed.")
    return json.loads(finished.stdout) if terminal.as_json else None
