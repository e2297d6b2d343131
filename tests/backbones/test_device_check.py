"""The check that a GPU must pass. Without a GPU, the CPU plays one whose faults the test chooses."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from extractors.backbones import load_backbone, load_text_encoder, resolve_recipe
from extractors.backbones.device_check import sample_windows
from extractors.backbones.image_text import siglip_encoders
from extractors.errors import ExtractorError
from extractors.storage.downloads import cache_folder
from tests.backbones.measures import relative_error
from tests.support.weights import make_image_text_folder

SENTENCES = [f"sentence number {number}" for number in range(40)]


def right(rows):
    return rows * 1.005


def wrong(rows):
    rows[-1] *= 0.5
    return rows


def not_a_number(rows):
    return rows * float("nan")


def failing(rows):
    raise RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED\nmore")


def memory_for(count):
    def run(rows):
        if len(rows) > count:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")
        return rows

    return run


class Gpu:
    """Stands in for CUDA. `float16` and `float32` change the rows that it computes in each precision."""

    def __init__(self, patch):
        self.name, self.float16, self.float32, self.loads = "GPU A", right, right, []
        load_image_encoder, text_encoder = siglip_encoders.load_image_encoder, siglip_encoders.text_encoder

        def through_gpu(network, compute):
            precision = "float32" if compute.full_precision else "float16"
            self.loads.append("cpu" if compute.device == "cpu" else precision)
            return network if compute.device == "cpu" else lambda inputs: getattr(self, precision)(network(inputs))

        def image(recipe, folder, compute):
            backbone = load_image_encoder(recipe, folder, replace(compute, device="cpu", full_precision=True))
            encode = backbone.encode
            network = through_gpu(lambda inputs: encode(*inputs), compute)
            backbone.encode = lambda *inputs: network(inputs)
            return backbone

        def text(tensors, shape, embed, compute):
            network, size = text_encoder(tensors, shape, embed, replace(compute, device="cpu", full_precision=True))
            return through_gpu(network, compute), size

        patch.setattr("extractors.devices.gpu_count", lambda: 1)
        patch.setattr("extractors.devices.describe_device", lambda device: self.name)
        patch.setattr(siglip_encoders, "load_image_encoder", image)
        patch.setattr(siglip_encoders, "text_encoder", text)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PIPELINE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def gpu(monkeypatch):
    return Gpu(monkeypatch)


@pytest.fixture
def recipe(tiny_siglip):
    return resolve_recipe(f"hf:{tiny_siglip}")


def test_a_sound_gpu_is_compared_once_and_another_model_of_gpu_again(gpu, recipe):
    assert load_backbone(recipe).warnings == load_backbone(recipe).warnings == []
    assert gpu.loads == ["float16", "cpu", "float16"]
    gpu.name, gpu.float16 = "GPU B", wrong
    assert load_backbone(recipe).warnings


@pytest.mark.parametrize(("fault", "said"), [(wrong, "differ from the CPU's by 50%"), (not_a_number, "not valid")])
def test_a_fault_in_float16_gives_float32_and_is_remembered(gpu, recipe, fault, said):
    gpu.float16 = fault
    (warning,) = load_backbone(recipe).warnings
    assert warning.startswith("Using float32") and said in warning
    gpu.loads.clear()
    assert load_backbone(recipe).warnings == [warning]
    assert gpu.loads == ["float32"]


def test_a_gpu_that_is_wrong_in_both_precisions_gives_the_cpus_rows(gpu, recipe):
    gpu.float16, gpu.float32 = failing, wrong
    backbone, inputs = load_backbone(recipe), sample_windows(recipe)
    assert "CUDNN_STATUS_EXECUTION_FAILED" in backbone.warnings[0] and backbone.warnings[1].startswith("Using the CPU")
    assert np.array_equal(backbone.encode(*inputs), load_backbone(recipe, device="cpu").encode(*inputs))


def test_an_error_or_a_lack_of_memory_is_not_held_against_the_gpu(gpu, recipe):
    gpu.float16 = failing
    assert load_backbone(recipe).warnings
    gpu.float16 = memory_for(0)
    with pytest.raises(ExtractorError, match="too little free memory"):
        load_backbone(recipe)
    gpu.float16 = right
    assert load_backbone(recipe).warnings == []


def test_a_damaged_record_is_made_again(gpu, recipe):
    load_backbone(recipe)
    (record,) = cache_folder().glob("device-checks/*.json")
    record.write_text("[1")
    gpu.float16 = wrong
    assert load_backbone(recipe).warnings


def test_a_crash_of_the_whole_process_is_not_repeated(gpu, recipe):
    code = f"""
import os, pytest
from tests.backbones.test_device_check import Gpu, load_backbone, resolve_recipe
Gpu(pytest.MonkeyPatch()).float16 = lambda rows: os._exit(134)
load_backbone(resolve_recipe({recipe.backbone!r}))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 134
    (warning,) = load_backbone(recipe).warnings
    assert "the program crashed" in warning and "float16" not in gpu.loads


@pytest.mark.parametrize(
    ("fault", "said"),
    [(wrong, "differ from the CPU's"), (memory_for(0), "too little free memory"), (memory_for(5), None)],
)
def test_the_text_encoder_gives_the_right_rows_on_a_faulty_or_full_gpu(gpu, recipe, fault, said):
    gpu.float32 = fault
    tower = load_text_encoder(recipe)
    assert relative_error(tower.encode(SENTENCES), load_text_encoder(recipe, device="cpu").encode(SENTENCES)) < 1e-5
    assert [said in warning for warning in tower.warnings] == ([True] if said else [])


@pytest.mark.parametrize(("first", "advised"), [("pass", False), ("sys.modules['torch'] = object()", True)])
def test_a_failure_on_mps_says_when_torch_was_imported_too_early(first, advised):
    code = f"import sys; {first}; import extractors.devices as d; print(d.fallback_advice('mps'))"
    environment = {name: value for name, value in os.environ.items() if "MPS" not in name}
    said = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert ("PYTORCH_ENABLE_MPS_FALLBACK=1" in said.stdout) == advised


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_a_real_cuda_gpu_passes(kind, tmp_path):
    recipe = resolve_recipe(f"hf:{make_image_text_folder(tmp_path / kind, kind)}")
    backbone, tower = load_backbone(recipe, device="cuda"), load_text_encoder(recipe, device="cuda")
    tower.encode(SENTENCES)
    assert backbone.warnings == tower.warnings == []
    assert (backbone.computed_with["device"], backbone.computed_with["precision"]) == ("cuda", "float16")
    assert len(list(cache_folder().glob("device-checks/*.json"))) == 2
