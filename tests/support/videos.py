"""Making videos for tests, with PyAV alone. Frames can carry their own time, to be read back after any decoding."""

from fractions import Fraction

import av
import numpy as np

CLOCK_BITS = 12
CLOCK_STEP_SECONDS = 1 / 120
SAMPLE_RATE = 48_000
# The colour of the lower right quarter of a clock frame. Its lower left is dark, so every turn or flip shows.
MARK = (200, 90, 40)


def clock_frame(time_seconds, size):
    """A (width, height) picture whose upper half spells the time in black and white bars. It wraps after 34 s."""
    width, height = size
    pixels = np.full((height, width, 3), 40, np.uint8)
    bits = round(time_seconds / CLOCK_STEP_SECONDS) >> np.arange(CLOCK_BITS) & 1
    pixels[: height // 2] = (255 * bits[np.arange(width) * CLOCK_BITS // width])[:, None]
    pixels[height // 2 :, width // 2 :] = MARK
    return pixels


def read_clock(pixels):
    """The time that an upright, uncropped clock frame of any size spells."""
    height, width = pixels.shape[:2]
    bars = pixels[height // 4, ((np.arange(CLOCK_BITS) + 0.5) * width / CLOCK_BITS).astype(int)]
    return int((bars.mean(axis=1) > 110) @ (1 << np.arange(CLOCK_BITS))) * CLOCK_STEP_SECONDS


def write_video(
    path,
    seconds=4.0,
    fps=10,
    size=(96, 64),
    draw=clock_frame,
    *,
    codec="libx264",
    pixel_format="yuv420p",
    options=None,
    times=None,
    sound=None,
    container_options=None,
):
    """Write `draw(time_seconds, size)`, a (height, width, 3) uint8 picture, for each frame. `size` is (width, height).

    `times` gives each frame's own time in place of a constant rate. `sound` maps an array of times to samples.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    rate = Fraction(fps).limit_denominator(1001)
    numbers = range(max(1, round(seconds * rate))) if times is None else [round(time * rate) for time in times]
    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        defaults = {"preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate=rate, options=defaults | (options or {}))
        stream.width, stream.height = size
        stream.pix_fmt = pixel_format
        stream.codec_context.thread_count = 1
        audio = container.add_stream("aac", rate=SAMPLE_RATE, layout="mono") if sound else None
        for number in numbers:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(draw(float(number / rate), size)), format="rgb24")
            frame.pts, frame.time_base = number, 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            samples = sound(np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE).astype(np.float32)
            frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, 0
            container.mux(audio.encode(frame) + audio.encode())
    return path


def write_long_video(path, seconds=300, seed=0, **options):
    """Scenes of 12 s in random blocks of colour, of which no two frames are equal."""

    def draw(time_seconds, size):
        scene = np.random.default_rng([seed, int(time_seconds // 12)]).integers(0, 200, (4, 4, 3))
        flicker = np.random.default_rng([seed, round(time_seconds * 10), 1]).integers(0, 20, (4, 4, 3))
        return (scene + flicker).astype(np.uint8).repeat(size[1] // 4, 0).repeat(size[0] // 4, 1)

    return write_video(path, seconds, 1, (32, 32), draw, **options)
