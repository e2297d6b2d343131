"""3-D networks trained on Kinetics-400, as torchvision and pytorchvideo publish them."""

from dataclasses import dataclass
from pathlib import Path

from extractors.backbones.base import Backbone, BackboneInfo, Compute, Family, choose_layer
from extractors.backbones.weights import weight_files
from extractors.recipe import Recipe, Resize, Sampling
from extractors.storage.downloads import Download


@dataclass(frozen=True)
class _Library:
    base_url: str
    # On the 0-1 scale, as the libraries give them.
    mean: tuple[float, float, float]
    std: tuple[float, float, float]


_TORCHVISION = _Library(
    "https://download.pytorch.org/models/", (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)
)
_PYTORCHVIDEO = _Library(
    "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/", (0.45, 0.45, 0.45), (0.225, 0.225, 0.225)
)


@dataclass(frozen=True)
class Kinetics(Family):
    info: BackboneInfo
    library: _Library
    file_name: str
    # Empty where none is published.
    sha256_prefix: str
    sampling: Sampling
    resize: Resize

    @property
    def _published(self) -> Download:
        url = self.library.base_url + self.file_name
        return Download(self.file_name, (url,), self.sha256_prefix, title=f"the {self.info.name} weights")

    def recipe(self, name: str, weights: Path | None, layer: str | None) -> Recipe:
        layer = choose_layer(name, layer, ["pooled"])
        mean, std = self.library.mean, self.library.std
        return Recipe(
            backbone=name,
            weights_sha256=weight_files.hash_of(weights or weight_files.download(self._published)),
            layer=layer,
            dimension=self.info.dimension,
            sampling=self.sampling,
            resize=self.resize,
            channel_order="rgb",
            mean=(255 * mean[0], 255 * mean[1], 255 * mean[2]),
            std=(255 * std[0], 255 * std[1], 255 * std[2]),
        )

    def find_weights(self, recipe: Recipe, weights: Path | None) -> Path:
        return weight_files.find_file(recipe, weights, self._published)

    def load(self, recipe: Recipe, weights: Path | None, compute: Compute) -> Backbone:
        path = self.find_weights(recipe, weights)
        from extractors.backbones.kinetics.networks import load_network
        from extractors.backbones.runners import run_module

        return run_module(recipe, load_network(recipe.backbone, path), compute)


R2PLUS1D_18 = Kinetics(
    BackboneInfo("r2plus1d_18", "R(2+1)D-18 over 16 frames, trained on Kinetics-400", 512, 120, 81.0, "BSD-3-Clause"),
    _TORCHVISION,
    "r2plus1d_18-91a641e6.pth",
    "91a641e6",
    Sampling(stride_seconds=1, frames_per_window=16, frames_per_second=15),
    Resize(size=(128, 171), crop=112, antialias=False),
)
# S3D is evaluated on 128 frames, 8.5 s. It takes any length from 14, and a moment needs finer rows.
S3D = Kinetics(
    BackboneInfo("s3d", "S3D over 16 frames, trained on Kinetics-400", 1024, 32, 36.0, "BSD-3-Clause"),
    _TORCHVISION,
    "s3d-d76dad2f.pth",
    "d76dad2f",
    Sampling(stride_seconds=1, frames_per_window=16, frames_per_second=15),
    Resize(size=(256, 256), crop=224, antialias=False),
)
X3D_S = Kinetics(
    BackboneInfo("x3d_s", "X3D-S over 13 frames, trained on Kinetics-400", 2048, 30, 5.4, "Apache-2.0"),
    _PYTORCHVIDEO,
    "X3D_S.pyth",
    "",
    Sampling(stride_seconds=1, frames_per_window=13, frames_per_second=5),
    Resize(size=182, crop=182, antialias=False),
)
SLOWFAST_R50 = Kinetics(
    BackboneInfo(
        "slowfast_r50", "SlowFast R50 over 32 frames, trained on Kinetics-400", 2304, 277, 131.4, "Apache-2.0"
    ),
    _PYTORCHVIDEO,
    "SLOWFAST_8x8_R50.pyth",
    "",
    Sampling(stride_seconds=1, frames_per_window=32, frames_per_second=15),
    Resize(size=256, crop=256, antialias=False),
)
