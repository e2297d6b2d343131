"""What the benchmarks share: their inputs, and running one side as a process of its own."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av
import psutil

from extractors.devices import usable_cores

_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Run:
    seconds: float
    processor_seconds: float
    peak_megabytes: float
    output: str


@dataclass
class Bench:
    footage: list[Path]
    device: str
    folder: Path
    data: Path = Path()
    # Where long videos are made, if they are not there yet.
    videos: Path = Path()

    def run(self, module: str, *arguments: object, environment: Mapping[str, str] = {}) -> Run:
        """`python -m module`, with the peak resident memory of it and its children together."""
        command = [sys.executable, "-m", module, *map(str, arguments)]
        # A cache of its own, so that no sentence is known from an earlier run.
        own = {"PIPELINE_CACHE": str(self.folder / "cache"), "HF_HUB_DISABLE_TELEMETRY": "1"}
        environment = {**os.environ, **own, **environment}
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
            started, used = time.perf_counter(), _processor_seconds_of_children()
            process = psutil.Popen(command, stdout=output, stderr=messages, env=environment)
            peak_bytes = _watch(process)
            seconds = time.perf_counter() - started
            output.seek(0)
            messages.seek(0)
            if process.wait():
                sys.exit(f"{subprocess.list2cmdline(command)} failed:\n{messages.read()}")
            return Run(seconds, _processor_seconds_of_children() - used, peak_bytes / 1e6, output.read())

    def pipeline(self, workspace: Path, *arguments: object) -> Run:
        return self.run("pipeline", *arguments, "--workspace", workspace, "--device", self.device, "--json")

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    @cached_property
    def matrix_gflops(self) -> float:
        return float(self.run("benchmarks.matrix_rate", self.device).output)

    @cached_property
    def video_720p(self) -> Path:
        """The last of the footage, enlarged: real motion and real cuts, at the size that people bring."""
        path = self.folder / "720p.mp4"
        with av.open(self.footage[-1]) as source, av.open(path, "w") as target:
            stream = target.add_stream("libx264", rate=30, options={"preset": "veryfast", "crf": "20"})
            stream.width, stream.height = 1280, 720
            for number, frame in enumerate(source.decode(video=0)):
                large = frame.reformat(1280, 720, "yuv420p")
                large.pts, large.time_base, large.pict_type = number, 1 / stream.codec_context.framerate, 0
                target.mux(stream.encode(large))
            target.mux(stream.encode())
        return path


def describe_processor() -> str:
    """Its name, and the instructions that decide which precisions are quick on it."""
    import torch

    about = torch.cpu.get_capabilities()
    words = ("avx2", "avx512_f", "neon", "bf16", "vnni", "int8", "i8mm", "dot")
    present = sorted(name for name, value in about.items() if value is True and any(word in name for word in words))
    return f"{about['cpu_name']}, {usable_cores()} cores, with {', '.join(present) or 'no vector instructions'}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def _processor_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _watch(process: psutil.Popen) -> int:
    peak_bytes, family = 0, [process]
    for turn in itertools.count(1):
        if process.poll() is not None:
            break
        with contextlib.suppress(psutil.Error):
            if turn % 20 == 0:  # Listing children reads every process on the machine.
                # A child that hasn't yet become its own program still shows its parent's memory.
                children = process.children(recursive=True)
                family = [process, *(child for child in children if child.cmdline() != process.args)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
        time.sleep(_POLL_SECONDS)
    return peak_bytes
