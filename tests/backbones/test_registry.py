import numpy as np
import pytest

from extractors.backbones import catalogue, has_text_encoder, load_backbone, load_text_encoder, resolve_recipe
from extractors.devices import gpu_count, resolve_device
from extractors.errors import ExtractorError
from tests.backbones.measures import heavy_imports_of


def test_recipes_and_the_pixels_backbone_need_no_torch():
    code = """
import extractors.backbones as b, extractors.devices, extractors.stream
b.catalogue(), b.resolve_recipe("c3d"), b.resolve_recipe("siglip2"), b.load_backbone(b.resolve_recipe("pixels"))
"""
    assert heavy_imports_of(code) == []
    assert heavy_imports_of("import extractors.backbones.runners") == ["torch"]


def test_every_setting_gives_a_recipe_of_its_own():
    settings = [{}, {"stride_seconds": 0.5}, {"layer": "fc6"}, {"channel_order": "bgr"}]
    assert len({resolve_recipe("c3d", **setting).id for setting in settings}) == len(settings)
    assert resolve_recipe("c3d", stride_seconds=1, layer="fc7", channel_order="rgb").id == resolve_recipe("c3d").id


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("c4d", {}, "Choose from c3d, siglip2, hf:NAME"),
        ("c3d:x", {}, "Unknown backbone"),
        ("hf:", {}, "Name a model"),
        ("hf:./nowhere", {}, "does not exist"),
        ("c3d", {"layer": "fc8"}, "Choose from fc7, fc6"),
        ("c3d", {"channel_order": "grb"}, "rgb, bgr"),
        *(("c3d", {"stride_seconds": stride}, "positive") for stride in (0, -1, float("nan"), float("inf"))),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(ExtractorError, match=message):
        resolve_recipe(name, **settings)


@pytest.mark.parametrize("name", [info.name for info in catalogue()])
def test_weights_that_do_not_exist_are_named(name, tmp_path):
    with pytest.raises(ExtractorError, match="absent"):
        resolve_recipe(name, weights=tmp_path / "absent")


def test_a_backbone_without_a_text_encoder_says_so():
    assert has_text_encoder("siglip2")
    assert not has_text_encoder("c3d")
    with pytest.raises(ExtractorError, match="before training"):
        load_text_encoder(resolve_recipe("c3d"))


def test_pixels_is_a_thumbnail():
    frames = np.zeros((1, 32, 32, 3), np.uint8)
    frames[0, :4, 4:8, 0] = 255
    expected = np.full((1, 192), -1.0)
    expected[0, 3] = 1
    assert np.array_equal(load_backbone(resolve_recipe("pixels")).encode(frames, np.array([[0]])), expected)


def test_devices():
    assert resolve_device("CPU") == "cpu"
    assert (resolve_device() == "cuda") == (gpu_count() > 0)
    with pytest.raises(ExtractorError, match="Choose from auto, cpu"):
        resolve_device("tpu")
    with pytest.raises(ExtractorError, match="GPU"):
        resolve_device(f"cuda:{gpu_count()}")


def test_a_gpu_that_torch_has_no_code_for_is_not_used(monkeypatch, tmp_path):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr("extractors.devices._LINUX_GPU_NODES", [tmp_path])
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", fail)
    assert resolve_device() != "cuda"
    with pytest.raises(ExtractorError, match="none that it is built for"):
        resolve_device("cuda")
