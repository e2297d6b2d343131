"""Processor time and peak memory of each decoder: python benchmarks/decoding.py VIDEO...

Both are those of the decoding process, start-up included. Memory is read after each chunk of rows.
"""

import sys
from pathlib import Path

import psutil

from extractors.recipe import Resize, Sampling
from extractors.video import Decoded, DecoderName, DecoderProcess

SAMPLINGS = {
    "1 frame a second": (Sampling(stride_seconds=1), Resize(size=(224, 224))),
    "16 frames a second": (
        Sampling(stride_seconds=1, frames_per_window=16),
        Resize(size=(128, 171), crop=112, antialias=False),
    ),
}


def measure(video: Path, sampling: Sampling, resize: Resize, decoder: DecoderName) -> str:
    with DecoderProcess() as process:
        process.probe(video)
        (child,) = psutil.Process().children()
        peak_bytes = 0
        for reply in process.decode(video, sampling, resize, decoder):
            peak_bytes = max(peak_bytes, child.memory_info().rss)
            end = reply
        assert isinstance(end, Decoded)
        speed = end.duration_seconds / sum(child.cpu_times()[:2])
    return f"{speed:.0f}x real time per core, {peak_bytes / 1e6:.0f} MB"


def main(videos: list[Path]) -> None:
    for video in videos:
        for name, (sampling, resize) in SAMPLINGS.items():
            for decoder in ("decord", "pyav"):
                print(f"{video.name}, {name}, {decoder}: {measure(video, sampling, resize, decoder)}", flush=True)


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
