"""Turns a stored frame into the picture that a player shows: crop, rotation, pixel aspect, transparency and HDR."""

import re
from dataclasses import dataclass, field
from typing import Self

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import VideoReformatter
from PIL import Image

from extractors.video.decoding.hdr import HLG, PQ, tone_map
from extractors.video.decoding.resizing import Interpolation, Size, resample


@dataclass(frozen=True)
class DecodedFrame:
    """A decoded frame, as both decoders return it."""

    time_seconds: float
    # RGB, not yet turned or resized.
    pixels: np.ndarray
    # Of the whole frame. An interlaced one gives only half of its lines.
    stored_size: Size
    # Set when the frame asked for lies past the last that decodes, and that one stands in: where the picture ends.
    video_end_seconds: float | None = None


@dataclass(frozen=True)
class DisplayTransform:
    # The pixels that the container hides at the left, right, top and bottom.
    crop: tuple[int, ...]
    # A stored pixel's width over its height.
    pixel_aspect: float
    # Applied in this order, these three make every quarter turn and mirror image.
    transposed: bool
    flipped_across: bool
    flipped_down: bool
    hdr_transfer: int | None
    # Uncompressed AVI has a fourth byte that is either alpha or left at zero, and doesn't say which.
    alpha_may_be_padding: bool
    # One for the whole video: setting a conversion up costs more than running it.
    _converter: VideoReformatter = field(default_factory=VideoReformatter, repr=False, compare=False)

    @classmethod
    def of(cls, stream: av.VideoStream, frame: av.VideoFrame) -> Self:
        matrix = frame.side_data.get(SideData.DISPLAYMATRIX)
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        return cls(
            crop=_stated_crop(stream),
            pixel_aspect=pixel_aspect if 0.1 <= pixel_aspect <= 10 else 1.0,
            transposed=transposed,
            flipped_across=(c if transposed else a) < 0,
            flipped_down=(b if transposed else d) < 0,
            hdr_transfer=int(frame.color_trc) if frame.color_trc in (PQ, HLG) else None,
            alpha_may_be_padding=stream.container.format.name == "avi" and stream.codec_context.name == "rawvideo",
        )

    @property
    def upright(self) -> bool:
        return not (self.transposed or self.flipped_across or self.flipped_down)

    @property
    def mirrored(self) -> bool:
        return self.transposed ^ self.flipped_across ^ self.flipped_down

    def shown_size(self, height: int, width: int) -> Size:
        rows, columns = self._visible(height, width)
        return self.turned((rows.stop - rows.start, max(1, round((columns.stop - columns.start) * self.pixel_aspect))))

    def _visible(self, height: int, width: int) -> tuple[slice, slice]:
        left, right, top, bottom = self.crop
        if left + right >= width or top + bottom >= height:
            left = right = top = bottom = 0
        return slice(top, height - bottom), slice(left, width - right)

    def turned(self, size: Size) -> Size:
        return (size[1], size[0]) if self.transposed else size

    def rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """The visible pixels in RGB, over black. Of an interlaced frame one field, as the two differ in time."""
        pixels = self._converter.reformat(frame, format="rgba" if has_alpha(frame) else "rgb24", threads=1).to_ndarray()
        pixels = pixels[self._visible(frame.height, frame.width)]
        if has_alpha(frame):
            pixels = pixels[..., :3] if self.alpha_may_be_padding and not pixels[..., 3].any() else _over_black(pixels)
        return pixels[::2] if frame.interlaced_frame else pixels

    def show(
        self, pixels: np.ndarray, size: Size, interpolation: Interpolation = "bilinear", antialias: bool = True
    ) -> np.ndarray:
        """Stored RGB pixels as an upright picture of `size`. Resizing comes first, which makes the rest cheap."""
        pixels = resample(pixels, self.turned(size), interpolation, antialias)
        if self.hdr_transfer is not None:
            pixels = tone_map(pixels, self.hdr_transfer)
        if self.transposed:
            pixels = pixels.transpose(1, 0, 2)
        return pixels[:: -1 if self.flipped_down else 1, :: -1 if self.flipped_across else 1]


def _stated_crop(stream: av.VideoStream) -> tuple[int, ...]:
    """Matroska's PixelCrop or MOV's clap. PyAV tells a stream's side data only in its description of the file."""
    av.logging.set_level(av.logging.INFO)
    try:
        description = stream.container.dumps_format()  # type: ignore[attr-defined]
    finally:
        av.logging.set_level(None)
    own = description.partition(f"  Stream #0:{stream.index}")[2].partition("  Stream #")[0]
    found = re.search(r"^ +Frame cropping: (\d+)/(\d+)/(\d+)/(\d+)$", own, re.IGNORECASE | re.MULTILINE)
    return tuple(map(int, found.groups())) if found else (0, 0, 0, 0)


def has_alpha(frame: av.VideoFrame) -> bool:
    return frame.format.has_palette or any(component.is_alpha for component in frame.format.components)


def _over_black(rgba: np.ndarray) -> np.ndarray:
    # Pillow's "RGBa" holds each colour multiplied by its alpha.
    return np.asarray(Image.fromarray(rgba).convert("RGBa"))[..., :3]
