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
    """Draw a few videos, and show a wrong answer become right by training."""
    workspace = workspace or folder / "workspace"
    from pipeline._demo import draw_demo

    terminal.say(f"Drawing cartoon videos into {folder}. They show the steps, and say nothing about real footage.")
    drawn = draw_demo(folder)
    common = ["--workspace", str(workspace), *(["--device", device] if device != "auto" else [])]
    example = drawn.example
    asking = ["localize", str(example.video), "--top", "1"]
    truth = f"That is {example.name}, from {example.start_seconds:g} s to {example.end_seconds:g} s."
    steps = {
        "extract": ("", ["extract", "--videos", str(drawn.training_videos), "--backbone", "siglip2"]),
        "description": ("A description needs no training.", [*asking, example.description]),
        "before": (f"{truth} But nothing tells the model that name.", [*asking, example.name, "--zero-shot"]),
        "train": ("The labels of eight other videos do.", ["train"]),
        "evaluate": ("On videos that it has not seen:", ["evaluate", "--annotations", str(drawn.test_annotations)]),
        "localize": ("The same question again:", [*asking, example.name, "--plot", str(folder / "answer.png")]),
    }
    results = {}
    for step, (words, arguments) in steps.items():
        terminal.say(f"\n{words}" if words else "")
        results[step] = _run(terminal, [*arguments, *common])
    terminal.line(f"\n{truth}")
    terminal.line('On a video of your own: pipeline localize video.mp4 "a woman slices a kiwi"')
    terminal.finish(results | {"drawn": True, "truth": {"start": example.start_seconds, "end": example.end_seconds}})


def _run(terminal: Terminal, arguments: list[str]) -> Any:
    terminal.say(f"$ {shlex.join(['pipeline', *arguments])}")
    line = [sys.executable, "-P", "-m", "pipeline", *arguments, *(["--json"] if terminal.as_json else [])]
    finished = subprocess.run(line, stdout=subprocess.PIPE if terminal.as_json else None, check=False)
    if finished.returncode:
        raise PipelineError(f"The demo's `pipeline {arguments[0]}` failed.")
    return json.loads(finished.stdout) if terminal.as_json else None
