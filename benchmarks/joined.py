"""Long videos for the benchmarks, joined from the short ones of the data folder with ffmpeg."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import av

_TWENTY_MINUTES = "1200"


@dataclass(frozen=True)
class Joined:
    path: Path
    # Each query with the start and end of its moment in the joined video.
    pairs: list[tuple[str, float, float]]


def splices(data: Path, folder: Path, split: str = "test", cuts_are_key_frames: bool = True) -> Joined:
    """x264 puts a key frame at most cuts. Cameras and live encoders put one at a fixed interval, here of 2 s."""
    labels, videos = data / "splices" / f"{split}.json", data / "splices" / "videos" / split
    options = [] if cuts_are_key_frames else ["-g", "6", "-sc_threshold", "0"]
    return _labelled(labels, videos, folder / f"splices-{split}{'-fixed' * bool(options)}.mp4", 3, options)


def natural(data: Path, folder: Path) -> Joined:
    return _labelled(data / "natural" / "labels.json", data / "natural" / "videos", folder / "natural.mp4", 1, [])


def hd(data: Path, folder: Path) -> Path:
    """Twenty minutes of 720p at 30 frames a second: the 8 minutes of video with real motion, enlarged and repeated."""
    once, path = folder / "720p-once.mp4", folder / "720p-long.mp4"
    if not path.exists():
        _join(sorted([*data.glob("uncut/videos/*.mp4"), *data.glob("footage/*.mp4")]), once, "1280:720", 30, [])
        _ffmpeg("-stream_loop", "-1", "-i", once, "-c", "copy", "-t", _TWENTY_MINUTES, path)
    return path


def _labelled(labels: Path, videos: Path, path: Path, rate: int, options: list[str]) -> Joined:
    parts, pairs, offset = [], [], 0.0
    for name, about in json.loads(labels.read_bytes()).items():
        parts.append(next(videos.glob(f"{name}.*")))
        spans = zip(about["sentences"], about["timestamps"], strict=True)
        pairs += [(sentence.strip(), offset + start, offset + end) for sentence, (start, end) in spans]
        with av.open(parts[-1]) as container:
            offset += container.streams.video[0].frames / rate
    if not path.exists():
        _join(parts, path, "298:224", rate, options)
    return Joined(path, pairs)


def _join(parts: list[Path], path: Path, size: str, rate: int, options: list[str]) -> None:
    graph = "".join(f"[{number}:v]scale={size},setsar=1,fps={rate}[v{number}];" for number in range(len(parts)))
    graph += "".join(f"[v{number}]" for number in range(len(parts))) + f"concat={len(parts)}"
    inputs = [argument for part in parts for argument in ("-threads", "1", "-i", part)]
    encoding = ["-r", rate, "-pix_fmt", "yuv420p", "-c:v", "libx264", "-preset", "veryfast", "-crf", "20", *options]
    _ffmpeg(*inputs, "-filter_complex", graph, *encoding, path)


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True)
