"""Small pictures of a video at given times."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from extractors.video.decoding.index import read_index
from extractors.video.decoding.pyav_reader import read_at
from extractors.video.decoding.seeking import play_from
from extractors.video.decoding.source import Source
from extractors.video.messages import MediaFile

# Over a shorter gap, playing on is cheaper than going back to a key frame.
_WORTH_SEEKING_SECONDS = 4.0


def thumbnails(file: MediaFile, times_seconds: Sequence[float], height: int) -> list[np.ndarray]:
    source = Source(file)
    if not times_seconds:
        return []
    size = (height, max(1, round(height * source.info.width / source.info.height)))
    times, places = np.unique(times_seconds, return_inverse=True)
    if source.seekable:
        stored = _by_seeking(source, times)
    else:
        stored = (picture.pixels for picture in read_at(source, read_index(source), times))
    pictures = [np.ascontiguousarray(source.display.show(pixels, size)) for pixels in stored]
    return [pictures[place] for place in places]


def _by_seeking(source: Source, times: np.ndarray) -> Iterator[np.ndarray]:
    for near_times in np.split(times, np.flatnonzero(np.diff(times) > _WORTH_SEEKING_SECONDS) + 1):
        with closing(play_from(source, float(near_times[0]))) as frames:
            current, upcoming = next(frames), next(frames, None)
            for time in near_times:
                while upcoming is not None and upcoming[0] <= time + source.rounding_seconds:
                    current, upcoming = upcoming, next(frames, None)
                yield source.display.rgb(current[1])
