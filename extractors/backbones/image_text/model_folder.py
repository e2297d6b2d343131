"""A SigLIP or CLIP model as transformers saves it, read without importing transformers."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from extractors.backbones.weights.hub import combined_sha256, weights_in
from extractors.backbones.weights.weight_files import hash_of
from extractors.errors import ExtractorError
from extractors.recipe import Recipe, Resize, Sampling

_MODEL_TYPES = ("siglip", "siglip2", "clip")
_CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
_CLIP_STD = (0.26862954, 0.26130258, 0.27577711)
_PILLOW_BILINEAR = 2


@dataclass(frozen=True)
class EncoderShape:
    """The settings of a SigLIP encoder that its tensors don't show. A config leaves out those at their default."""

    layers: int
    heads: int
    epsilon: float
    activation: str


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.is_file() else path
        if not self.path.is_dir():
            raise ExtractorError(f"The model folder {path} does not exist.")
        self.config = self.settings("config.json")
        self.model_type = self.config.get("model_type")
        if self.model_type not in _MODEL_TYPES:
            found = f"its type is {self.model_type!r}" if self.model_type else "it has no config.json that says so"
            raise ExtractorError(f"{path} is not the folder of a SigLIP or CLIP model: {found}.")
        self.weights = weights_in(self.path)
        if not self.weights:
            raise ExtractorError(f"{self.path} has no model.safetensors, or lacks one of its shards.")

    def settings(self, name: str) -> dict[str, Any]:
        """The content of one of the folder's JSON files; empty if there is no such file."""
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise ExtractorError(f"Can't read {self.path / name}: {error}") from error

    def sha256(self) -> str:
        return combined_sha256([hash_of(file) for file in self.weights])

    def encoder_shape(self, encoder: str) -> EncoderShape:
        config = self.config.get(f"{encoder}_config") or {}
        return EncoderShape(
            layers=config.get("num_hidden_layers", 12),
            heads=config.get("num_attention_heads", 12),
            epsilon=config.get("layer_norm_eps", 1e-6),
            activation=config.get("hidden_act", "gelu_pytorch_tanh"),
        )

    def is_standard_siglip(self, encoder: str) -> bool:
        """Whether the encoder can be run straight from its tensors, without transformers."""
        return (
            self.model_type == "siglip"
            and self.weights[0].suffix == ".safetensors"
            and self.encoder_shape(encoder).activation == "gelu_pytorch_tanh"
        )

    def recipe(self, name: str, layer: str) -> Recipe:
        processor = self.settings("preprocessor_config.json") or self.settings("processor_config.json").get(
            "image_processor"
        )
        if not processor:
            raise ExtractorError(f"{self.path} has no preprocessor_config.json, which says how to prepare a frame.")
        is_clip = self.model_type == "clip"
        vision = self.config.get("vision_config") or {}
        mean = processor.get("image_mean") or (_CLIP_MEAN if is_clip else (0.5, 0.5, 0.5))
        std = processor.get("image_std") or (_CLIP_STD if is_clip else (0.5, 0.5, 0.5))
        return Recipe(
            backbone=name,
            weights_sha256=self.sha256(),
            layer=layer,
            dimension=self.config.get("projection_dim", 512) if is_clip else vision.get("hidden_size", 768),
            sampling=Sampling(stride_seconds=1),
            resize=self._resize(processor, vision),
            channel_order="rgb",
            mean=(255 * mean[0], 255 * mean[1], 255 * mean[2]),
            std=(255 * std[0], 255 * std[1], 255 * std[2]),
        )

    def _resize(self, processor: dict[str, Any], vision: dict[str, Any]) -> Resize:
        side = vision.get("image_size", 224)
        if self.model_type == "siglip2":  # NaFlex takes any grid of patches; frames get the square one.
            side = int(vision.get("num_patches", 256) ** 0.5) * vision.get("patch_size", 16)
        size: tuple[int, int] | int = (side, side)
        crop = None
        if self.model_type == "clip":
            asked = processor.get("size", side)
            size = asked if isinstance(asked, int) else asked.get("shortest_edge") or (asked["height"], asked["width"])
            crop = side
        interpolation = "bilinear" if processor.get("resample") == _PILLOW_BILINEAR else "bicubic"
        return Resize.model_validate({"size": size, "crop": crop, "interpolation": interpolation})
