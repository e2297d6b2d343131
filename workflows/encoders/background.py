"""The background sentences' embeddings for the default backbone, shipped so that a first answer needn't compute them.

After a change to grounding/zero_shot/background.txt, make them again with `python -m workflows.encoders.background`.
"""

from pathlib import Path

import numpy as np

from extractors.backbones import load_text_encoder, resolve_recipe
from extractors.recipe import Recipe
from grounding.zero_shot import background_sentences


def shipped_background(recipe: Recipe) -> np.ndarray | None:
    """A row for each of `background_sentences()`, or None if the package has none for these weights."""
    return np.load(_path(recipe)).astype(np.float32) if _path(recipe).is_file() else None


def _path(recipe: Recipe) -> Path:
    return Path(__file__).with_name(f"background-{recipe.weights_sha256[:16]}.npy")


if __name__ == "__main__":
    siglip2 = resolve_recipe("siglip2")
    np.save(_path(siglip2), load_text_encoder(siglip2, device="cpu").encode(background_sentences()).astype(np.float16))
