"""Making matches and sound files, and reading what a written video shows and plays."""

import wave

import av
import numpy as np

from pipeline import Match, Moment
from tests.support.videos import read_clock


def match(video, start, end, query="a cat", **moment):
    return Match(video=str(video), query=query, moment=Moment(start, end, 0.5, **moment))


def beeps(times):
    """A tone for a fifth of a second, from half past each second."""
    return 0.5 * np.sin(3000 * (times % 1 - 0.5)) * (abs(times % 1 - 0.6) < 0.1)


def write_sound(path, seconds=4):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((beeps(np.arange(seconds * 16_000) / 16_000) * 32767).astype("<i2").tobytes())
    return path


def pictures(path):
    """Each frame's time and pixels."""
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def clock(path):
    return np.array([read_clock(pixels) for _, pixels in pictures(path)])


def beep_starts(path):
    """By counting samples, as a player does, and not by the packets' own times."""
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    loud = np.flatnonzero(np.abs(np.concatenate([frame.to_ndarray()[0] for frame in frames])) > 0.15)
    times = frames[0].time + loud / frames[0].sample_rate
    return times[np.diff(times, prepend=-1) > 0.05]
