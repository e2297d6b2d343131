import numpy as np
import pytest
import torch

from extractors.backbones import ensure_weights, load_backbone, resolve_recipe
from extractors.errors import DownloadError, ExtractorError
from tests.backbones.measures import blotchy_frames, relative_error
from tests.support.mirror import serve_folder
from tests.support.weights import make_kinetics_weights

TORCHVISION = (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)
PYTORCHVIDEO = (0.45,) * 3, (0.225,) * 3
# Frames, crop, normalisation, the classifier whose input is the feature, and the axes that are then averaged.
MODELS = {
    "r2plus1d_18": (16, 112, TORCHVISION, "fc", ()),
    "s3d": (16, 224, TORCHVISION, "classifier", (2, 3, 4)),
    "x3d_s": (13, 182, PYTORCHVIDEO, "blocks.5.proj", (1, 2, 3)),
    "slowfast_r50": (32, 256, PYTORCHVIDEO, "blocks.6.proj", (1, 2, 3)),
}


@pytest.mark.parametrize("name", MODELS)
def test_equals_the_input_of_the_librarys_classifier(name, tmp_path):
    length, crop, (mean, std), classifier, axes = MODELS[name]
    model = make_kinetics_weights(tmp_path / "weights", name)
    frames = blotchy_frames(length, crop)
    clip = ((torch.from_numpy(frames) / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(3, 0, 1, 2)[None]
    seen = []
    model.get_submodule(classifier).register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].numpy()))
    with torch.inference_mode():
        model([clip[:, :, [0, 4, 8, 13, 17, 22, 26, 31]], clip] if name == "slowfast_r50" else clip)

    recipe = resolve_recipe(name, weights=tmp_path / "weights")
    rows = load_backbone(recipe, weights=tmp_path / "weights", device="cpu").encode(frames, np.arange(length)[None])
    assert (recipe.sampling.frames_per_window, recipe.resize.crop) == (length, crop)
    assert rows.shape == (1, recipe.dimension)
    assert relative_error(rows, seen[0].mean(axis=axes)) < 1e-4


def test_weights_come_from_a_mirror_once(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPELINE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(DownloadError, match="`weights`"):
        resolve_recipe("x3d_s")
    torch.save({"model_state": {"fc.weight": torch.zeros(1)}}, tmp_path / "X3D_S.pyth")
    with serve_folder(tmp_path) as url:
        monkeypatch.setenv("PIPELINE_MIRROR", url)
        recipe = resolve_recipe("x3d_s")
    assert resolve_recipe("x3d_s") == recipe
    assert ensure_weights(recipe).read_bytes() == (tmp_path / "X3D_S.pyth").read_bytes()
    with pytest.raises(ExtractorError, match="does not hold x3d_s weights"):
        load_backbone(recipe, device="cpu")
