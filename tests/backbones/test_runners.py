import numpy as np
import pytest
import torch

from extractors.backbones import load_backbone, resolve_recipe
from extractors.backbones.runners import BatchedBackbone, CpuBackbone
from extractors.errors import ExtractorError
from tests.backbones.measures import blotchy_frames, cosines, relative_error
from tests.support.weights import make_c3d_weights, make_image_text_folder, make_kinetics_weights

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
RECIPE = resolve_recipe("c3d", channel_order="bgr")
FRAMES = blotchy_frames(30, 112)
WINDOWS = np.arange(16) + np.arange(11)[:, None]
MEAN_COLOURS = FRAMES.mean(axis=(1, 2))[WINDOWS].mean(axis=1)[:, ::-1] - RECIPE.mean


def mean_colour_with_memory_for(windows):
    def network(clips):
        if len(clips) > windows:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return clips.mean(dim=(2, 3, 4))

    return network


def test_out_of_memory_halves_the_batch_and_goes_on():
    backbone = BatchedBackbone(RECIPE, mean_colour_with_memory_for(3), "cpu")
    backbone.batch_size = 16
    assert np.allclose(backbone.encode(FRAMES, WINDOWS), MEAN_COLOURS, atol=1e-2)
    assert backbone.batch_size == 2


def test_no_memory_for_one_window_is_a_clear_error():
    with pytest.raises(ExtractorError, match="too little free memory"):
        BatchedBackbone(RECIPE, mean_colour_with_memory_for(0), "cpu").encode(FRAMES, WINDOWS)


def test_batches_equal_single_windows(tiny_siglip, monkeypatch):
    monkeypatch.setattr("extractors.backbones.image_text.siglip_encoders.best_precision", lambda: "float32")
    recipe, frames, each = resolve_recipe(f"hf:{tiny_siglip}"), blotchy_frames(5, 32), np.arange(5)[:, None]
    single = load_backbone(recipe, device="cpu")
    batched = BatchedBackbone(recipe, single._network, "cpu")
    assert relative_error(batched.encode(frames, each), single.encode(frames, each)) < 1e-5


def test_the_rest_of_the_process_keeps_its_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        backbone = CpuBackbone(RECIPE, lambda _: torch.tensor([[torch.get_num_threads()]]), "float32", "torch", 2)
        assert set(backbone.encode(FRAMES, WINDOWS).flat) == {1}
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


@needs_cuda
@pytest.mark.parametrize("name", ["c3d", "r2plus1d_18", "s3d", "x3d_s", "slowfast_r50", "siglip", "siglip2", "clip"])
def test_cuda_gives_the_rows_of_the_cpu(name, tmp_path):
    if name in ("siglip", "siglip2", "clip"):
        recipe = resolve_recipe(f"hf:{make_image_text_folder(tmp_path, name)}")
    else:
        path = tmp_path / "weights"
        make_c3d_weights(path) if name == "c3d" else make_kinetics_weights(path, name)
        recipe = resolve_recipe(name, weights=path)
    frames = blotchy_frames(34, recipe.resize.crop or 32)
    windows = np.arange(recipe.sampling.frames_per_window) + np.arange(3)[:, None]
    on_cpu, on_gpu = (load_backbone(recipe, device=device).encode(frames, windows) for device in ("cpu", "cuda"))
    assert cosines(on_cpu, on_gpu).min() > 0.999


@needs_cuda
def test_values_too_large_for_float16_are_computed_again():
    weight = torch.eye(3, device="cuda") * 1e4
    backbone = BatchedBackbone(RECIPE, lambda clips: clips.mean(dim=(2, 3, 4)) @ weight, "cuda")
    assert relative_error(backbone.encode(FRAMES, WINDOWS), MEAN_COLOURS * 1e4) < 1e-3
