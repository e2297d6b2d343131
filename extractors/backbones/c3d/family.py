"""C3D (Tran et al. 2015), from any of the three public ports of its Sports-1M weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from extractors.backbones.base import Backbone, BackboneInfo, Compute, Family, choose_layer
from extractors.backbones.weights import weight_files
from extractors.errors import ExtractorError, Option, Remedy
from extractors.recipe import Recipe, Resize, Sampling
from extractors.storage.downloads import Download

if TYPE_CHECKING:
    from torch import Tensor

_FILE_NAME = "c3d_sports1m_pretrain_20201016-dcc47ddc.pth"
_SHA256 = "dcc47ddcdc7dd62eabc24bc70491b47c82b3b1045b864c52f6bdb669243dfcff"
_URL = f"https://download.openmmlab.com/mmaction/recognition/c3d/{_FILE_NAME}"
_PUBLISHED = Download(_FILE_NAME, (_URL,), _SHA256, title="the C3D weights")

_CHANNELS = (3, 64, 128, 256, 256, 512, 512, 512, 512)
_SHAPES = (*((_CHANNELS[i + 1], _CHANNELS[i], 3, 3, 3) for i in range(8)), (4096, 8192), (4096, 4096))
_LATER_CONVOLUTIONS = ("conv3a", "conv3b", "conv4a", "conv4b", "conv5a", "conv5b")


@dataclass(frozen=True)
class _Layout:
    """A port's names for the eight convolutions, fc6 and fc7, and the input that its weights are given here."""

    layers: tuple[str, ...]
    channel_order: Literal["rgb", "bgr"]
    mean: tuple[float, float, float]
    size: tuple[int, int] | int


_LAYOUTS = {
    "mmaction2": _Layout(
        (*(f"{name}.conv" for name in ("conv1a", "conv2a", *_LATER_CONVOLUTIONS)), "fc6", "fc7"),
        channel_order="rgb",
        mean=(104, 117, 128),
        size=128,
    ),
    # The input of the Caffe original that these weights were trained with. The port's own script differs: it feeds
    # RGB at 112x200 and subtracts no mean.
    "DavideA": _Layout(
        ("conv1", "conv2", *_LATER_CONVOLUTIONS, "fc6", "fc7"),
        channel_order="bgr",
        mean=(90.25, 97.66, 101.41),
        size=(128, 171),
    ),
    "jfzhang95": _Layout(
        (*(f"features.{index}" for index in (0, 3, 6, 8, 11, 13, 16, 18)), "classifier.0", "classifier.3"),
        channel_order="bgr",
        mean=(90, 98, 102),
        size=(128, 171),
    ),
}


class C3D(Family):
    info = BackboneInfo(
        name="c3d",
        description="3-D convolutions over 16 frames, trained on Sports-1M",
        dimension=4096,
        download_megabytes=312,
        gflops_per_video_second=77.1,
        licence="CC BY-NC 3.0",
    )

    def recipe(self, name: str, weights: Path | None, layer: str | None) -> Recipe:
        layer = choose_layer(name, layer, ["fc7", "fc6"])
        sha256 = weight_files.hash_of(weights) if weights else _SHA256
        layout = _LAYOUTS[_layout_of_file(weights, sha256) if weights else "mmaction2"]
        return Recipe(
            backbone=name,
            weights_sha256=sha256,
            layer=layer,
            dimension=self.info.dimension,
            sampling=Sampling(stride_seconds=1, frames_per_window=16, frames_per_second=30),
            # Caffe, mmaction2 and jfzhang95 resize with OpenCV, which doesn't antialias.
            resize=Resize(size=layout.size, crop=112, antialias=False),
            channel_order=layout.channel_order,
            mean=layout.mean,
            std=(1, 1, 1),
        )

    def find_weights(self, recipe: Recipe, weights: Path | None) -> Path:
        return weight_files.find_file(recipe, weights, _PUBLISHED)

    def load(self, recipe: Recipe, weights: Path | None, compute: Compute) -> Backbone:
        path = self.find_weights(recipe, weights)
        from extractors.backbones.c3d.network import load_c3d

        _, layers = _read(path)
        return load_c3d(recipe, layers[:-1] if recipe.layer == "fc6" else layers, compute)


def _layout_of_file(path: Path, sha256: str) -> str:
    # The layout is cached, since reading the file imports torch and takes seconds.
    layout = weight_files.recall(sha256).get("layout")
    if layout not in _LAYOUTS:
        layout, _ = _read(path)
    weight_files.remember(sha256, layout=layout, path=str(path.resolve()))
    return layout


def _read(path: Path) -> tuple[str, list[tuple["Tensor", "Tensor"]]]:
    """The file's layout, and the weight and bias of each layer."""
    from extractors.backbones.weights.state_dicts import read_state_dict, take

    tensors = read_state_dict(path)
    for name, layout in _LAYOUTS.items():
        if f"{layout.layers[0]}.weight" in tensors:
            return name, [
                (
                    take(tensors, f"{layer}.weight", shape, path, "C3D").float(),
                    take(tensors, f"{layer}.bias", shape[:1], path, "C3D").float(),
                )
                for layer, shape in zip(layout.layers, _SHAPES, strict=True)
            ]
    raise ExtractorError(
        f"{path} does not hold C3D weights in a known layout ({', '.join(_LAYOUTS)}).",
        Remedy("If it is for another backbone, name that with {}.", Option("backbone")),
    )
