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
    kept_height, kept_width = resize.crop or height, resize.crop or width
    # Only what the crop keeps is enlarged, since all of a long strip could fill the memory.
    top, left = (height - kept_height) // 2, (width - kept_width) // 2
    box = np.array([left, top, left + kept_width, top + kept_height]) * (image.size * 2) / ((width, height) * 2)
    method = Image.Resampling[resize.interpolation.upper()]
    return np.asarray(image.resize((kept_width, kept_height), method, tuple(box.tolist())))
