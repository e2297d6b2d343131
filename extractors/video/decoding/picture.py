"""What both decoders give for a frame that was asked for."""

from dataclasses import dataclass

import numpy as np

from extractors.video.decoding.resizing import Size


@dataclass(frozen=True)
class Picture:
    time_seconds: float
    # RGB, not yet turned or resized.
    pixels: np.ndarray
    # Of the whole frame. An interlaced one gives only half of its lines.
    stored_size: Size
    # Set when the frame asked for lies past the last that decodes, and that one stands in: where the picture ends.
    video_end_seconds: float | None = None
