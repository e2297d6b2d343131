"""Cartoon videos with their annotations, drawn for the demo."""

import csv
import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import av
from PIL import Image, ImageDraw

from extractors.storage.atomic import replacing

_WIDTH, _HEIGHT, _FRAMES_PER_SECOND = 384, 240, 10
_TRAINING_VIDEOS, _TEST_VIDEOS, _SCENES_PER_VIDEO = 8, 3, 4

Pen = ImageDraw.ImageDraw


def _car(pen: Pen, x: float, t: float) -> None:
    pen.rectangle((0, 170, _WIDTH, _HEIGHT), "dimgray")
    for dash in range(0, _WIDTH, 60):
        pen.rectangle((dash, 212, dash + 30, 216), "white")
    pen.polygon([(x - 45, 140), (x - 28, 108), (x + 25, 108), (x + 48, 140)], "red")
    pen.polygon([(x - 34, 138), (x - 23, 115), (x + 21, 115), (x + 37, 138)], "lightcyan")
    pen.rounded_rectangle((x - 75, 138, x + 78, 175), 10, "red")
    for wheel in (x - 42, x + 45):
        pen.circle((wheel, 176), 17, "silver", "black", 9)


def _boat(pen: Pen, x: float, t: float) -> None:
    y = 165 + 5 * math.sin(3 * t)
    pen.rectangle((0, 175, _WIDTH, _HEIGHT), "royalblue")
    pen.polygon([(x - 70, y), (x + 70, y), (x + 45, y + 28), (x - 45, y + 28)], "saddlebrown")
    pen.polygon([(x + 4, y - 120), (x + 4, y - 8), (x + 65, y - 8)], "white")
    pen.polygon([(x - 4, y - 100), (x - 4, y - 8), (x - 52, y - 8)], "ivory")
    pen.line((x, y - 122, x, y), "black", 3)


def _rocket(pen: Pen, x: float, t: float) -> None:
    y = 120 - 10 * t
    for star in range(50):
        pen.circle((star * 97 % _WIDTH, (star * star * 31 + 40 * t) % _HEIGHT), 1.5, "white")
    pen.polygon([(x - 14, y + 50), (x + 14, y + 50), (x, y + 100 + 8 * math.sin(20 * t))], "orange")
    pen.polygon([(x - 42, y + 60), (x, y - 10), (x + 42, y + 60), (x, y + 42)], "red")
    pen.rectangle((x - 20, y - 40, x + 20, y + 50), "white")
    pen.polygon([(x - 20, y - 40), (x + 20, y - 40), (x, y - 80)], "red")
    pen.circle((x, y - 12), 11, "deepskyblue", "gray", 3)


def _snowman(pen: Pen, x: float, t: float) -> None:
    x = _WIDTH / 2
    pen.rectangle((0, 200, _WIDTH, _HEIGHT), "white")
    for y, radius in ((175, 46), (115, 34), (68, 24)):
        pen.circle((x, y), radius, "white", "lightgray")
    for dx, y in ((-9, 62), (9, 62), (0, 105), (0, 123), (0, 160)):
        pen.circle((x + dx, y), 3, "black")
    pen.polygon([(x, 68), (x, 76), (x + 26, 73)], "orange")
    pen.rectangle((x - 16, 18, x + 16, 48), "black")
    pen.rectangle((x - 27, 44, x + 27, 50), "black")
    for flake in range(40):
        pen.circle((flake * 83 % _WIDTH, (flake * flake * 17 + 35 * t) % _HEIGHT), 2.5, "white")


def _fish(pen: Pen, x: float, t: float) -> None:
    y, flick = 120 + 14 * math.sin(2 * t), 8 * math.sin(9 * t)
    for weed in range(30, _WIDTH, 80):
        pen.line([(weed + 7 * math.sin(h / 9 + 2 * t), _HEIGHT - h) for h in range(0, 64, 4)], "seagreen", 6)
    pen.polygon([(x - 45, y), (x - 92, y - 32 + flick), (x - 92, y + 32 + flick)], "darkorange")
    pen.polygon([(x - 25, y - 25), (x - 15, y - 55), (x + 20, y - 28)], "darkorange")
    pen.ellipse((x - 58, y - 34, x + 58, y + 34), "orange")
    pen.circle((x + 33, y - 8), 8, "black", "white", 3)
    for bubble in range(3):
        pen.circle((x + 72 + 5 * bubble, y - (30 * bubble + 30 * t) % 90), 6, outline="white", width=2)


def _house(pen: Pen, x: float, t: float) -> None:
    pen.circle((50, 120 - 12 * t), 28, "gold")
    pen.rectangle((0, 190, _WIDTH, _HEIGHT), "yellowgreen")
    pen.rectangle((130, 115, 270, 200), "wheat")
    pen.polygon([(112, 117), (288, 117), (200, 48)], "firebrick")
    pen.rectangle((186, 148, 214, 200), "saddlebrown")
    for left in (144, 228):
        pen.rectangle((left, 132, left + 28, 160), "lightcyan", "white", 3)


# The background, what is drawn on it, a description, and a name that only the labels can teach.
_SCENES: Sequence[tuple[str, Callable[[Pen, float, float], None], str, str]] = (
    ("lightskyblue", _car, "a red car drives down the road", "Greta"),
    ("lightblue", _boat, "a sailing boat crosses the sea", "Milo"),
    ("midnightblue", _rocket, "a rocket flies through space", "Nora"),
    ("lightsteelblue", _snowman, "snow falls on a snowman", "Hugo"),
    ("teal", _fish, "an orange fish swims past", "Felix"),
    ("skyblue", _house, "the sun rises over a house", "Ida"),
)


class DrawnLabel(NamedTuple):
    video: Path
    start_seconds: float
    end_seconds: float
    name: str
    description: str


class Demo(NamedTuple):
    training_videos: Path
    test_annotations: Path
    # From a video that is not trained on.
    example: DrawnLabel


def draw_demo(folder: Path) -> Demo:
    """The same videos every time. Those that are there already are kept."""
    chance = random.Random(7)
    _draw_split(folder / "train", _TRAINING_VIDEOS, chance)
    test_rows = _draw_split(folder / "test", _TEST_VIDEOS, chance)
    return Demo(folder / "train", folder / "test" / "annotations.csv", test_rows[len(test_rows) // 2])


def _draw_split(folder: Path, count: int, chance: random.Random) -> list[DrawnLabel]:
    rows = []
    for number in range(1, count + 1):
        path, start = folder / f"{folder.name}-{number}.mp4", 0.0
        scenes = [(scene, chance.randint(6, 14) / 2) for scene in chance.sample(range(len(_SCENES)), _SCENES_PER_VIDEO)]
        for scene, seconds in scenes:
            *_, description, name = _SCENES[scene]
            rows.append(DrawnLabel(path, start, start + seconds, name, description))
            start += seconds
        if not path.exists():
            _write_video(path, scenes)
    with replacing(folder / "annotations.csv") as temporary, temporary.open("w", newline="") as file:
        labels = [(row.video.name, row.start_seconds, row.end_seconds, row.name) for row in rows]
        csv.writer(file).writerows([("video", "start", "end", "query"), *labels])
    return rows


def _write_video(path: Path, scenes: Sequence[tuple[int, float]]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=_FRAMES_PER_SECOND, width=_WIDTH, height=_HEIGHT)
        for scene, seconds in scenes:
            background, draw, *_ = _SCENES[scene]
            for frame in range(count := round(seconds * _FRAMES_PER_SECOND)):
                image = Image.new("RGB", (_WIDTH, _HEIGHT), background)
                draw(ImageDraw.Draw(image), 100 + 184 * frame / count, frame / _FRAMES_PER_SECOND)
                container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
