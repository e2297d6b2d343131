"""Peak memory of `pipeline extract` on a 6-minute and a 60-minute video, with the backbone that needs none itself."""

import json
from pathlib import Path

import av
import numpy as np

from benchmarks.bench import Bench, print_table

_FRAMES_PER_SECOND = 25


def run(bench: Bench) -> None:
    minute = _draw_minute(bench.folder / "minute.mp4")
    runs = {}
    for minutes in (6, 60):
        video = _repeat(minute, minutes, bench.folder / f"{minutes} minutes.mp4")
        # Left to itself, the shorter video would go to decord, whose larger start would hide any growth.
        options = ("--backbone", "pixels", "--decoder", "pyav")
        runs[minutes] = bench.pipeline(bench.new_folder(), "extract", "--videos", video, *options)
        assert json.loads(runs[minutes].output)["extracted"] == 1
    print_table(
        ["extract --backbone pixels", "Time", "Peak memory", "Of the shorter"],
        [
            [
                f"{minutes} minutes",
                f"{run.seconds:.1f} s",
                f"{run.peak_megabytes:,.0f} MB",
                f"{run.peak_megabytes / runs[6].peak_megabytes:.2f}",
            ]
            for minutes, run in runs.items()
        ],
    )


def _draw_minute(path: Path) -> Path:
    picture = np.random.default_rng(0).integers(0, 256, (15, 20, 3), np.uint8).repeat(16, axis=0).repeat(16, axis=1)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=_FRAMES_PER_SECOND, options={"preset": "ultrafast"})
        stream.width, stream.height = 320, 240
        for number in range(60 * _FRAMES_PER_SECOND):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(picture, 2 * number, axis=1), "rgb24")))
        container.mux(stream.encode())
    return path


def _repeat(minute: Path, times: int, path: Path) -> Path:
    """The same packets again and again, since encoding an hour would take longer than the benchmark."""
    with av.open(path, "w") as target:
        for turn in range(times):
            with av.open(minute) as source:
                stream = target.streams[0] if turn else target.add_stream_from_template(source.streams[0])
                for packet in source.demux():
                    if packet.size:
                        shift = round(60 * turn / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        target.mux(packet)
    return path
