"""Models with an image encoder and a text encoder in one space, which answer without training: SigLIP and CLIP."""

from pathlib import Path

from extractors.backbones.base import Backbone, BackboneInfo, Compute, Family, TextEncoder, choose_layer
from extractors.backbones.image_text.model_folder import ModelFolder
from extractors.backbones.weights import hub, weight_files
from extractors.backbones.weights.hub import SIGLIP2_REPOSITORY
from extractors.devices import resolve_device
from extractors.errors import ExtractorError, Option, Remedy
from extractors.recipe import Recipe, Resize, Sampling

_SIGLIP2_SHA256 = hub.PINS[SIGLIP2_REPOSITORY].sha256
_LAYERS = ["pooled"]


class AnyImageText(Family):
    info = BackboneInfo(
        name="hf:NAME",
        description="Any SigLIP or CLIP model, on the Hugging Face hub or in a folder",
        dimension=0,
        download_megabytes=0,
        gflops_per_video_second=0,
        licence="the model's own",
        has_text_encoder=True,
    )

    def recipe(self, name: str, weights: Path | None, layer: str | None) -> Recipe:
        layer = choose_layer(name, layer, _LAYERS)
        source = name.removeprefix("hf:")
        if not source:
            raise ExtractorError("Name a model or a folder after hf:, as in hf:openai/clip-vit-base-patch32.")
        if Path(source).expanduser().is_dir():
            name = f"hf:{Path(source).expanduser().resolve()}"
        return ModelFolder(weights or _folder_named(name)).recipe(name, layer)

    def find_weights(self, recipe: Recipe, weights: Path | None) -> Path:
        found = weight_files.find(recipe, weights, lambda: self._published(recipe), lambda at: ModelFolder(at).sha256())
        return ModelFolder(found).path

    def load(self, recipe: Recipe, weights: Path | None, compute: Compute) -> Backbone:
        folder = ModelFolder(self.find_weights(recipe, weights))
        if folder.is_standard_siglip("vision") and compute.fast and resolve_device(compute.device) == "cpu":
            from extractors.backbones.image_text.siglip_int8 import load_int8_image_encoder

            backbone = load_int8_image_encoder(recipe, folder, compute.threads)
        elif folder.is_standard_siglip("vision"):
            from extractors.backbones.image_text.siglip_encoders import load_image_encoder

            backbone = load_image_encoder(recipe, folder, compute)
        else:
            from extractors.backbones.image_text.stock_encoders import StockImageEncoder
            from extractors.backbones.runners import run_module

            backbone = run_module(recipe, StockImageEncoder(folder), compute)
        # A CUDA GPU outruns its decoders, so skipping would cost accuracy there and save nothing.
        if compute.fast and not backbone.computed_with["device"].startswith("cuda"):
            backbone.skips_similar_frames = True
            backbone.computed_with["frames"] = "similar ones blended"
        return backbone

    def load_text_encoder(self, recipe: Recipe, weights: Path | None, device: str) -> TextEncoder:
        folder = ModelFolder(self.find_weights(recipe, weights))
        if folder.is_standard_siglip("text"):
            from extractors.backbones.image_text.siglip_text import SiglipTextEncoder

            return SiglipTextEncoder(folder, device)
        from extractors.backbones.image_text.stock_encoders import StockTextEncoder

        return StockTextEncoder(folder, device)

    def _published(self, recipe: Recipe) -> Path:
        return _folder_named(recipe.backbone, recipe.weights_sha256)


class Siglip2(AnyImageText):
    info = BackboneInfo(
        name="siglip2",
        description="SigLIP 2 base, one 224x224 frame a second",
        dimension=768,
        download_megabytes=1540,
        gflops_per_video_second=35.4,
        licence="Apache-2.0",
        has_text_encoder=True,
    )

    def recipe(self, name: str, weights: Path | None, layer: str | None) -> Recipe:
        layer = choose_layer(name, layer, _LAYERS)
        if weights is not None:
            return ModelFolder(weights).recipe(name, layer)
        return Recipe(
            backbone=name,
            weights_sha256=_SIGLIP2_SHA256,
            layer=layer,
            dimension=self.info.dimension,
            sampling=Sampling(stride_seconds=1),
            resize=Resize(size=(224, 224)),
            channel_order="rgb",
            mean=(127.5, 127.5, 127.5),
            std=(127.5, 127.5, 127.5),
        )

    def _published(self, recipe: Recipe) -> Path:
        if recipe.weights_sha256 != _SIGLIP2_SHA256:
            raise weight_files.not_published(recipe, "FOLDER")
        return hub.model_folder(SIGLIP2_REPOSITORY)


def _folder_named(name: str, sha256: str | None = None) -> Path:
    source = name.removeprefix("hf:")
    if Path(source).is_dir():
        return Path(source)
    if Path(source).is_absolute() or source.startswith((".", "~")):
        remedy = Remedy("If it has moved, pass {}.", Option("weights", "FOLDER"))
        raise ExtractorError(f"The model folder {source} does not exist.", remedy)
    return hub.model_folder(source, sha256=sha256)
