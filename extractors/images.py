"""A still image as a backbone's frame."""

from pathlib import Path

import numpy as np

from extractors.errors import ExtractorError
from extractors.recipe import Resize


def read_image(path: Path | str, resize: Resize) -> np.ndarray:
    """(H, W, 3) uint8 RGB: upright, laid over black as transparent video is, resized and cropped."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except FileNotFoundError as error:
        raise ExtractorError(f"There is no image file {path}.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ExtractorError(f"{path} is not a whole image in a known format, such as JPEG, PNG or WebP.") from error
    if image.mode.startswith("I;16"):  # Pillow would clip these to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
    size = resize.size
    height, width = (
        (round(side * size / min(image.size)) for side in image.size[::-1]) if isinstance(size, int) else size
    )
    pixels = np.asarray(image.resize((width, height), Image.Resampling[resize.interpolation.upper()]))
    top, left = ((side - (resize.crop or side)) // 2 for side in (height, width))
    return pixels[top : top + (resize.crop or height), left : left + (resize.crop or width)]
