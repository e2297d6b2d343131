"""How long `extract --text` takes on slides, and how many of their lines it reads exactly.

python -m benchmarks.slides [--minutes 10] [--height 1080]
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from benchmarks.bench import Bench, print_table

_SLIDE_SECONDS = 30
# Only this many are encoded, and then repeated. Nothing that was read of one slide serves for a later one.
_DIFFERENT_SLIDES = 4
_WORDS = "budget quarter forecast margin revenue customer release network storage meeting pricing growth".split()  # noqa: SIM905


def draw_slide(path: Path, height: int, chance: random.Random) -> list[str]:
    """A title, six points and a footer in small print. Returns their texts."""
    picture = Image.new("RGB", (height * 16 // 9, height), "white")
    rows = [(0.07, 0.07, 3), *((0.22 + 0.1 * row, 0.04, 6) for row in range(6)), (0.94, 0.018, 5)]
    texts = [f"{' '.join(chance.sample(_WORDS, words))} {chance.randrange(10_000, 100_000)}" for _, _, words in rows]
    for text, (top, size, _) in zip(texts, rows, strict=True):
        ImageDraw.Draw(picture).text((height / 10, top * height), text, "navy", ImageFont.load_default(size * height))
    picture.save(path)
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--height", type=int, default=1080)
    arguments = parser.parse_args()
    seconds, chance = 60 * arguments.minutes, random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        slides = [draw_slide(folder / f"{n}.png", arguments.height, chance) for n in range(_DIFFERENT_SLIDES)]
        for command in (
            f"-framerate 1/{_SLIDE_SECONDS} -i %d.png -vf format=yuv420p,fps=30 -preset veryfast once.mp4",
            f"-stream_loop -1 -i once.mp4 -t {seconds} -c copy slides.mp4",
        ):
            subprocess.run(["ffmpeg", "-v", "error", *command.split()], cwd=folder, check=True)
        asking = ["transcript", folder / "slides.mp4", "--by", "text", "--workspace", folder / "workspace", "--json"]
        run = Bench([], "cpu", folder).run("pipeline", *asking)
    read = {(cue["text"], cue["start_seconds"]) for cue in json.loads(run.output)["cues"]}
    starts = enumerate(range(0, seconds, _SLIDE_SECONDS))
    drawn = {(text, start) for number, start in starts for text in slides[number % _DIFFERENT_SLIDES]}
    hour = f"{run.processor_seconds * 60 / seconds:.1f}"
    print_table(
        ["seconds", "core seconds", "core minutes, scaled to an hour", "peak MB", "lines read exactly"],
        [
            [
                f"{run.seconds:.0f}",
                f"{run.processor_seconds:.0f}",
                hour,
                f"{run.peak_megabytes:.0f}",
                f"{len(read & drawn)} of {len(drawn)}",
            ]
        ],
    )


if __name__ == "__main__":
    main()
