"""What it costs to find shots and compute their rows: processor time of extraction with them over that without.

    python -m benchmarks.shots --data ../shared/data [--fast]

Loading the backbone is left out, which would flatter the ratio.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.bench import Bench, print_table
from extractors.backbones import Backbone, load_backbone, resolve_recipe
from extractors.stream import Failed, extract_rows
from extractors.video import DecoderName


def processor_seconds(videos: list[Path], backbone: Backbone, decoder: DecoderName, every_shot: bool) -> float:
    """Of this process and its decoders."""
    before = sum(os.times()[:4])
    for event in extract_rows(videos, backbone, decoder, every_shot=every_shot):
        if isinstance(event, Failed):
            raise SystemExit(event.error)
    return sum(os.times()[:4]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds footage/ and speech/")
    parser.add_argument("--fast", action="store_true")
    arguments = parser.parse_args()
    if not (footage := sorted((arguments.data / "footage").glob("*.mp4"))):
        parser.error(f"{arguments.data / 'footage'} has no MP4 files")

    backbone = load_backbone(resolve_recipe("siglip2"), device="cpu", fast=arguments.fast)
    processor_seconds(footage[-1:], backbone, "pyav", False)  # The first batch also reads the weights from disk.
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for name, videos in {"footage": footage, "720p": [Bench(footage, "cpu", Path(folder)).video_720p]}.items():
            for decoder in ("pyav", "decord"):
                without, with_shots = (processor_seconds(videos, backbone, decoder, each) for each in (False, True))
                table.append([name, decoder, f"{without:.1f} s", f"{with_shots:.1f} s", f"{with_shots / without:.2f}"])
    print_table(["Videos", "Decoder", "Without shots", "With", "Ratio"], table)


if __name__ == "__main__":
    main()
