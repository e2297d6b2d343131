"""The spliced videos with their queries, and harder footage simulated from them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from grounding.arrays import unit
from grounding.samples import Timeline
from workflows.encoders.queries import TextEmbedder


@dataclass(frozen=True)
class Video:
    """A row a second, (T, D); query vectors, (n, D); and each query's true span, (n, 2), and text."""

    rows: np.ndarray
    duration_seconds: float
    queries: np.ndarray
    truth: np.ndarray
    texts: Sequence[str] = ()

    @property
    def timeline(self) -> Timeline:
        edges = np.minimum(np.arange(len(self.rows) + 1.0), self.duration_seconds)
        return Timeline(self.rows, np.stack([edges[:-1], edges[1:]], axis=1), self.duration_seconds)


def load(folder: Path, split: str, encoder: TextEmbedder) -> list[Video]:
    labels = json.loads((folder / f"{split}.json").read_text(encoding="utf-8"))
    queries = iter(encoder.encode([sentence for video in labels.values() for sentence in video["sentences"]]))
    with h5py.File(folder / "siglip2.h5", locking=False) as features:
        return [
            Video(
                features[name][()].astype(np.float32),
                video["duration"],
                np.array([next(queries).vector for _ in video["sentences"]]),
                np.array(video["timestamps"]),
                video["sentences"],
            )
            for name, video in labels.items()
        ]


def joined(videos: Sequence[Video]) -> Video:
    starts = np.cumsum([0, *(len(video.rows) for video in videos)])
    return Video(
        np.concatenate([video.rows for video in videos]),
        float(starts[-1]),
        np.concatenate([video.queries for video in videos]),
        np.concatenate([video.truth + start for video, start in zip(videos, starts, strict=False)]),
        [text for video in videos for text in video.texts],
    )


def smoothed(video: Video) -> Video:
    """Each row averaged over 5 s, which hides the cuts."""
    return replace(video, rows=_smooth(video.rows))


def one_scene(video: Video, other: Video, signal: float, rng: np.random.Generator) -> Video:
    """A few of the clips, slowed and cross-faded, at strength `signal` in one constant scene.

    Another video drifts through it, which has nothing to do with the queries, and every row flickers.
    """
    clips = np.unique(video.truth, axis=0)
    count = min(int(rng.integers(2, 6)), len(clips))
    first = int(rng.integers(len(clips) - count + 1))
    start, end = clips[first, 0], clips[first + count - 1, 1]
    slowing = rng.uniform(0.7, 2.0)
    seconds = np.arange(round((end - start) * slowing))
    content = unit(video.rows[(start + (seconds + 0.5) / slowing).astype(int).clip(max=len(video.rows) - 1)])
    drift = unit(other.rows[(seconds + rng.integers(len(other.rows))) % len(other.rows)])
    changes = _smooth(signal * (content - content.mean(axis=0)) + 0.3 * (drift - drift.mean(axis=0)))
    flicker = unit(np.diff(unit(other.rows), axis=0))[rng.integers(len(other.rows) - 1, size=len(seconds))]
    inside = (video.truth[:, 0] >= start) & (video.truth[:, 1] <= end)
    truth = np.minimum((video.truth[inside] - start) * slowing, len(seconds))
    return Video(content.mean(axis=0) + changes + 0.12 * flicker, float(len(seconds)), video.queries[inside], truth)


def _smooth(rows: np.ndarray) -> np.ndarray:
    near = np.abs(np.subtract.outer(np.arange(len(rows)), np.arange(len(rows)))) <= 2
    return (near / near.sum(axis=1, keepdims=True)).astype(np.float32) @ rows
