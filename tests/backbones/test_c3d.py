import os

import numpy as np
import pytest
import torch
from torch.nn import functional

from extractors.backbones import ensure_weights, load_backbone, resolve_recipe
from extractors.backbones.c3d.winograd import Scratch, WinogradConvolution
from extractors.backbones.kernels import best_precision, has_onednn
from extractors.errors import DownloadError, ExtractorError
from tests.backbones.measures import blotchy_frames, cosines, heavy_imports_of, relative_error
from tests.support.mirror import serve_folder
from tests.support.weights import C3D_LAYOUTS, make_c3d_weights

# The channels taken from an RGB frame, their means, and the size before the crop. These follow each port's own code,
# except DavideA's, which follow the Caffe original.
INPUTS = {
    "mmaction2": ([0, 1, 2], [104, 117, 128], 128),
    "DavideA": ([2, 1, 0], [90.25, 97.66, 101.41], (128, 171)),
    "jfzhang95": ([2, 1, 0], [90, 98, 102], (128, 171)),
}
FRAMES = blotchy_frames(20, 112)
WINDOW = np.arange(16)[None]


def layer_by_layer(path, layout, channels=None):
    tensors = torch.load(path, weights_only=True)
    layers = iter((tensors[f"{name}.weight"], tensors[f"{name}.bias"]) for name in C3D_LAYOUTS[layout])

    def conv(x):
        return functional.conv3d(x, *next(layers), padding=1).relu()

    x = torch.from_numpy(FRAMES[:16])[..., channels or INPUTS[layout][0]].float() - torch.tensor(INPUTS[layout][1])
    x = x.permute(3, 0, 1, 2)[None].contiguous()
    x = functional.max_pool3d(conv(x), (1, 2, 2))
    x = functional.max_pool3d(conv(x), 2)
    x = functional.max_pool3d(conv(conv(x)), 2)
    x = functional.max_pool3d(conv(conv(x)), 2)
    x = functional.max_pool3d(conv(conv(x)), 2, padding=(0, 1, 1))
    fc6 = functional.linear(x.flatten(1), *next(layers)).relu()
    return {"fc6": fc6.numpy(), "fc7": functional.linear(fc6, *next(layers)).relu().numpy()}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = make_c3d_weights(tmp_path_factory.mktemp("c3d") / "c3d.pth")
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def backbone(weights):
    return load_backbone(resolve_recipe("c3d", weights=weights), weights=weights, device="cpu", threads=3)


@pytest.mark.parametrize("layout", C3D_LAYOUTS)
def test_equals_the_layers_written_out(layout, weights, tmp_path, monkeypatch):
    monkeypatch.setattr("extractors.backbones.c3d.network.best_precision", lambda: "float32")
    path = weights if layout == "mmaction2" else make_c3d_weights(tmp_path / "c3d.pickle", layout, small=True)
    backbone = load_backbone(resolve_recipe("c3d", weights=path), weights=path, device="cpu")
    recipe, rows = backbone.recipe, backbone.encode(FRAMES, WINDOW)
    assert (recipe.resize.size, recipe.resize.crop) == (INPUTS[layout][2], 112)
    assert (rows > 0).mean() > 0.2
    assert relative_error(rows, layer_by_layer(path, layout)["fc7"]) < 2e-4


@pytest.mark.skipif(best_precision() != "bfloat16", reason="needs a processor with bfloat16")
def test_bfloat16_is_within_a_percent_and_is_recorded(weights, backbone):
    assert backbone.computed_with["precision"] == "bfloat16"
    assert relative_error(backbone.encode(FRAMES, WINDOW), layer_by_layer(weights, "mmaction2")["fc7"]) < 0.01


def test_fc6_with_the_other_channel_order_on_a_processor_without_onednn(weights, monkeypatch):
    monkeypatch.setattr("extractors.backbones.c3d.network.has_onednn", lambda: False)
    recipe = resolve_recipe("c3d", weights=weights, layer="fc6", channel_order="bgr")
    rows = load_backbone(recipe, weights=weights, device="cpu").encode(FRAMES, WINDOW)
    assert relative_error(rows, layer_by_layer(weights, "mmaction2", [2, 1, 0])["fc6"]) < 1e-5


def test_a_row_is_the_same_whatever_the_batch_and_the_threads(backbone):
    alone = load_backbone(backbone.recipe, device="cpu", threads=1).encode(FRAMES, WINDOW + 2)
    together = backbone.encode(FRAMES, WINDOW + np.array([[0], [4], [1], [2]]))
    assert np.array_equal(alone[0], together[3])
    assert not np.array_equal(together[0], together[3])


def test_fast_keeps_what_tells_windows_apart(backbone):
    windows = np.stack([WINDOW[0], WINDOW[0] // 4, WINDOW[0] // 8 + 18])
    exact = backbone.encode(FRAMES, windows)
    fast = load_backbone(backbone.recipe, device="cpu", fast=True).encode(FRAMES, windows)
    assert cosines(fast - exact.mean(axis=0), exact - exact.mean(axis=0)).min() > 0.99


@pytest.mark.skipif(not has_onednn(), reason="Winograd's method is used only with oneDNN")
@pytest.mark.parametrize(("volume", "tile"), [((16, 14, 5), (8, 7)), ((4, 7, 3), (4, 7)), ((6, 6, 1), (2, 3))])
def test_winograd_equals_a_direct_convolution(volume, tile):
    generator = torch.Generator().manual_seed(0)
    weight, x = torch.randn(6, 5, 3, 3, 3, generator=generator), torch.randn(*volume, 5, generator=generator)
    expected = functional.conv3d(x.permute(3, 0, 1, 2), weight, padding=1).permute(1, 2, 3, 0)
    convolve = WinogradConvolution(weight, volume, tile, Scratch(), "float32")
    assert relative_error(convolve(x).numpy(), expected.numpy()) < 1e-4


def test_a_file_seen_before_needs_neither_torch_nor_naming_again(weights):
    resolve_recipe("c3d", weights=weights)
    code = f"""
from pathlib import Path
from extractors.backbones import ensure_weights, resolve_recipe
path = Path({str(weights)!r})
assert ensure_weights(resolve_recipe("c3d", weights=path)).samefile(path)
"""
    assert heavy_imports_of(code) == []


def test_weights_that_are_gone_or_different_are_asked_for(weights, tmp_path, monkeypatch):
    recipe = resolve_recipe("c3d", weights=weights)
    monkeypatch.setenv("PIPELINE_CACHE", str(tmp_path / "another machine"))
    with pytest.raises(DownloadError, match=f"{recipe.weights_sha256[:12]}.*`weights`"):
        ensure_weights(recipe)
    (tmp_path / "other.pth").write_bytes(b"other")
    with pytest.raises(ExtractorError, match="does not hold the weights of c3d"):
        ensure_weights(recipe, tmp_path / "other.pth")


def test_the_published_file_is_checked_by_its_hash(tmp_path, monkeypatch):
    recipe = resolve_recipe("c3d")
    with pytest.raises(DownloadError, match="`weights`"):
        ensure_weights(recipe)
    (tmp_path / "c3d_sports1m_pretrain_20201016-dcc47ddc.pth").write_bytes(b"something else")
    with serve_folder(tmp_path) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        with pytest.raises(DownloadError, match="damaged"):
            ensure_weights(recipe)


def test_pickled_code_is_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"conv1.weight": MakesFolder()}, tmp_path / "code.pth")
    with pytest.raises(ExtractorError, match="pickled code is never loaded"):
        resolve_recipe("c3d", weights=tmp_path / "code.pth")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"stem.0.weight": torch.zeros(1)}, "known layout"),
        ({"state_dict": {"backbone.conv1a.conv.weight": torch.zeros(2)}}, r"has shape \(2,\)"),
        ({"conv1.weight": torch.zeros(64, 3, 3, 3, 3)}, "no tensor 'conv1.bias'"),
        ([1, 2], "not a state dict"),
    ],
)
def test_a_file_of_something_else_is_named(content, message, tmp_path):
    torch.save(content, tmp_path / "file.pth")
    with pytest.raises(ExtractorError, match=message):
        resolve_recipe("c3d", weights=tmp_path / "file.pth")


@pytest.mark.parametrize("kept_bytes", [0, 100_000])
def test_a_half_finished_download_is_named(kept_bytes, weights, tmp_path):
    with weights.open("rb") as whole:
        (path := tmp_path / "part.pth").write_bytes(whole.read(kept_bytes))
    with pytest.raises(ExtractorError, match="damaged"):
        resolve_recipe("c3d", weights=path)
