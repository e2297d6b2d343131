"""The backbones, by name. A new one is a `Family` in a file of its own and a line in `_FAMILIES`."""

import math
from functools import cache, partial
from pathlib import Path
from typing import Any

from extractors.backbones.base import Backbone, BackboneInfo, Compute, Family, TextEncoder
from extractors.backbones.c3d.family import C3D
from extractors.backbones.device_check import DeviceCheck, sample_windows
from extractors.backbones.image_text.families import AnyImageText, Siglip2
from extractors.backbones.kinetics import families as kinetics
from extractors.backbones.pixels import Pixels
from extractors.devices import FREE_THE_GPU, is_out_of_memory
from extractors.errors import ExtractorError
from extractors.recipe import Recipe

_FAMILIES: tuple[Family, ...] = (
    C3D(),
    Siglip2(),
    AnyImageText(),
    kinetics.R2PLUS1D_18,
    kinetics.S3D,
    kinetics.X3D_S,
    kinetics.SLOWFAST_R50,
    Pixels(),
)


def catalogue() -> list[BackboneInfo]:
    """Every backbone. The figures of `hf:NAME` are 0, since they depend on the model."""
    plugins = [_plugin(name) for name in _entry_points()]
    return [family.info for family in (*_FAMILIES, *plugins) if isinstance(family, Family)]


def broken_plugins() -> list[str]:
    """Why each backbone of another package that is not in the catalogue can't be loaded."""
    return [cause for name in _entry_points() if isinstance(cause := _plugin(name), str)]


def resolve_recipe(
    name: str,
    *,
    weights: Path | None = None,
    stride_seconds: float | None = None,
    layer: str | None = None,
    channel_order: str | None = None,
) -> Recipe:
    """What the features of backbone `name` will mean. Downloads only weights whose hash isn't known beforehand."""
    if stride_seconds is not None and not 0 < stride_seconds < math.inf:
        raise ExtractorError(f"The stride must be a positive number of seconds, not {stride_seconds:g}.")
    if channel_order not in (None, "rgb", "bgr"):
        raise ExtractorError(f"Unknown channel order {channel_order!r}. Choose from rgb, bgr.")
    recipe = _family(name).recipe(name, weights, layer)
    if stride_seconds is not None:
        sampling = recipe.sampling.model_copy(update={"stride_seconds": float(stride_seconds)})
        recipe = recipe.model_copy(update={"sampling": sampling})
    # The mean stays as it is: it belongs to the network's input channels, whichever colours they are fed.
    return recipe.model_copy(update={"channel_order": channel_order or recipe.channel_order})


def ensure_weights(recipe: Recipe, weights: Path | None = None) -> Path | None:
    """Find or download the recipe's weights and check their hash. None for a backbone that has none."""
    return _family(recipe.backbone).find_weights(recipe, weights)


def has_text_encoder(backbone: str) -> bool:
    """Whether the backbone's rows can be compared with a sentence without training."""
    family = _find(backbone)
    return isinstance(family, Family) and family.info.has_text_encoder


def load_backbone(
    recipe: Recipe, *, weights: Path | None = None, device: str = "auto", fast: bool = False, threads: int | None = None
) -> Backbone:
    """The backbone on `device`, or on a safer choice that its `warnings` explain."""
    load, compute = partial(_family(recipe.backbone).load, recipe, weights), Compute(device, fast, threads)
    if not recipe.weights_sha256:  # Without a network, nothing runs on a GPU.
        return load(compute)
    key = f"{recipe.weights_sha256} {recipe.layer}"
    check = DeviceCheck(recipe.backbone, key, load, lambda backbone: backbone.encode(*sample_windows(recipe)))
    try:
        backbone = check.load(compute)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise ExtractorError(f"The GPU has too little free memory for {recipe.backbone}.", FREE_THE_GPU) from error
    backbone.warnings += check.warnings
    return backbone


def load_text_encoder(recipe: Recipe, *, weights: Path | None = None, device: str = "auto") -> TextEncoder:
    return _family(recipe.backbone).load_text_encoder(recipe, weights, device)


def _is_named(family: Family, name: str) -> bool:
    return family.info.name.partition(":")[:2] == name.partition(":")[:2]


def _family(name: str) -> Family:
    if isinstance(family := _find(name), Family):
        return family
    names = (info.name for info in catalogue())
    raise ExtractorError(family or f"Unknown backbone {name!r}. Choose from {', '.join(names)}.")


def _find(name: str) -> Family | str | None:
    """Other packages are looked through only for a name that is none of ours."""
    own = next((family for family in _FAMILIES if _is_named(family, name)), None)
    return own or (_plugin(name) if name in _entry_points() else None)


@cache
def _entry_points() -> dict[str, Any]:
    from importlib.metadata import entry_points

    entries = entry_points(group="pipeline.backbones")
    return {entry.name: entry for entry in entries if not any(_is_named(own, entry.name) for own in _FAMILIES)}


@cache
def _plugin(name: str) -> Family | str:
    """Another package's family, or why it can't be loaded."""
    entry = _entry_points()[name]
    try:
        family = entry.load()()
        if not isinstance(family, Family) or family.info.name != name:
            raise TypeError("it is not a Family of that name")
    except Exception as error:  # Another package's code can raise anything.
        return f"The plug-in backbone {name} ({entry.value}) can't be loaded: {error}"
    return family
