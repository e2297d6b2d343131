import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file

from extractors.backbones import ensure_weights, has_text_encoder, load_backbone, load_text_encoder, resolve_recipe
from extractors.backbones.image_text import siglip_int8
from extractors.backbones.image_text.model_folder import ModelFolder
from extractors.errors import ExtractorError
from extractors.video import DecoderProcess
from tests.backbones.measures import blotchy_frames, cosines, heavy_imports_of, relative_error
from tests.support.weights import make_image_text_folder

SENTENCES = ["A woman slices a KIWI", "", "word " * 100, "日本語 🎉  é\t3.5%"]
FRAMES = blotchy_frames(3, 32)
EACH = np.arange(3)[:, None]


def stock_text_rows(folder, sentences, length):
    tokens = transformers.AutoTokenizer.from_pretrained(folder, padding_side="right")(
        [sentence.lower() for sentence in sentences], padding="max_length", max_length=length, truncation=True
    )
    with torch.inference_mode():
        model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
        return model.get_text_features(input_ids=torch.tensor(tokens["input_ids"])).pooler_output.numpy()


def stock_image_rows(folder, frames):
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(list(frames), return_tensors="pt")
    with torch.inference_mode():
        model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
        return model.get_image_features(**inputs).pooler_output.numpy()


@pytest.mark.parametrize("kind", ["siglip", "siglip2", "clip"])
def test_both_towers_equal_those_of_transformers(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("extractors.backbones.image_text.siglip_encoders.best_precision", lambda: "float32")
    recipe = resolve_recipe(f"hf:{make_image_text_folder(tmp_path, kind)}")
    assert has_text_encoder(recipe.backbone)
    assert (recipe.dimension, recipe.resize.size) == (32, 32 if kind == "clip" else (32, 32))
    rows = load_backbone(recipe, device="cpu").encode(FRAMES, EACH)
    assert relative_error(rows, stock_image_rows(tmp_path, FRAMES)) < 1e-3

    tower, expected = load_text_encoder(recipe, device="cpu"), stock_text_rows(tmp_path, SENTENCES, 48)
    assert relative_error(tower.encode(SENTENCES), expected) < 1e-5
    assert relative_error(tower.encode(SENTENCES * 19), np.tile(expected, (19, 1))) < 1e-3
    assert tower.encode([]).shape == (0, 32)


@pytest.mark.parametrize("largest_weight", [63, 127], ids=["without VNNI", "as this processor allows"])
def test_the_int8_tower_is_close_to_that_of_transformers(largest_weight, tiny_siglip, monkeypatch):
    allowed = min(largest_weight, siglip_int8._largest_weight())
    monkeypatch.setattr(siglip_int8, "_largest_weight", lambda: allowed)
    backbone = load_backbone(resolve_recipe(f"hf:{tiny_siglip}"), device="cpu", fast=True)
    rows, expected = backbone.encode(FRAMES, EACH), stock_image_rows(tiny_siglip, FRAMES)
    assert backbone.computed_with["precision"] == "int8"
    assert cosines(rows - expected.mean(axis=0), expected - expected.mean(axis=0)).min() > 0.99


def test_the_int8_tower_needs_no_torch(tiny_siglip):
    load = f"load_backbone(resolve_recipe({f'hf:{tiny_siglip}'!r}), device='cpu', fast=True)"
    assert heavy_imports_of(f"from extractors.backbones import *; {load}") == []


def test_the_towers_run_without_onednn(tiny_siglip, monkeypatch):
    monkeypatch.setattr("extractors.backbones.kernels.has_onednn", lambda: False)
    backbone = load_backbone(resolve_recipe(f"hf:{tiny_siglip}"), device="cpu")
    assert backbone.computed_with["precision"] == "float32"
    assert relative_error(backbone.encode(FRAMES, EACH), stock_image_rows(tiny_siglip, FRAMES)) < 1e-3


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_shards_in_half_precision(dtype, tiny_siglip, tmp_path):
    folder = shutil.copytree(tiny_siglip, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    transformers.AutoModel.from_pretrained(tiny_siglip, dtype=dtype).save_pretrained(folder, max_shard_size="50KB")
    rows = load_text_encoder(resolve_recipe(f"hf:{folder}")).encode(SENTENCES)
    assert relative_error(rows, stock_text_rows(folder, SENTENCES, 48)) < 1e-5
    max(folder.glob("*.safetensors")).unlink()
    with pytest.raises(ExtractorError, match="shards"):
        resolve_recipe(f"hf:{folder}")


def test_threads_share_a_text_encoder(tiny_siglip):
    tower = load_text_encoder(resolve_recipe(f"hf:{tiny_siglip}"))
    requests = [[sentence] for sentence in [*SENTENCES, "mis-decoded \udcff"]] * 3
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(tower.encode, requests)), list(map(tower.encode, requests)))


def test_a_moved_folder_keeps_its_recipe_and_other_weights_are_refused(tmp_path):
    # Weights of its own, since the cache remembers where other tests keep the usual ones.
    recipe = resolve_recipe(f"hf:{make_image_text_folder(tmp_path / 'before', seed=2)}")
    after = (tmp_path / "before").rename(tmp_path / "after")
    assert resolve_recipe(f"hf:{after}").id == recipe.id
    with pytest.raises(ExtractorError, match="`weights`"):
        ensure_weights(recipe)
    assert ensure_weights(recipe, after) == after
    with pytest.raises(ExtractorError, match="does not hold the weights"):
        ensure_weights(recipe, make_image_text_folder(tmp_path / "other", seed=1))


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_a_missing_tensor_is_never_made_up(kind, tmp_path):
    path = make_image_text_folder(tmp_path, kind) / "model.safetensors"
    tensors = {name: value.clone() for name, value in load_file(path).items()}
    del tensors["vision_model.post_layernorm.bias"]
    save_file(tensors, path)
    with pytest.raises(ExtractorError, match="post_layernorm"):
        load_backbone(resolve_recipe(f"hf:{tmp_path}"), device="cpu")
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(ExtractorError, match=r"damaged|Can't load"):
        load_backbone(resolve_recipe(f"hf:{tmp_path}"), device="cpu")


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ExtractorError, match="its type is 'bert'"):
        resolve_recipe(f"hf:{tmp_path}")


def test_a_warm_cache_needs_no_hub_and_a_cold_or_damaged_one_does(tiny_siglip, tmp_path):
    model = tmp_path / "models--someone--tiny"
    shutil.copytree(tiny_siglip, model / "snapshots" / "abc")
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text("abc")
    damaged = shutil.copytree(model, tmp_path / "models--someone--damaged") / "snapshots" / "abc" / "model.safetensors"
    damaged.symlink_to(damaged.rename(tmp_path / ("0" * 64)))
    code = "import sys, extractors.backbones as b; b.ensure_weights(b.resolve_recipe(sys.argv[1]))"
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        hub = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}"}
        warm, cold, again = (
            subprocess.run([sys.executable, "-c", code, name], env=os.environ | hub, capture_output=True, text=True)
            for name in ("hf:someone/tiny", "siglip2", "hf:someone/damaged")
        )
    assert (warm.returncode, warm.stderr) == (0, "")
    assert "DownloadError: Could not download google/siglip2" in cold.stderr
    assert "DownloadError: Could not download someone/damaged" in again.stderr


def test_siglip2_answers_as_transformers_does_without_importing_it(siglip2):
    recipe, folder = siglip2
    assert ModelFolder(folder).recipe("siglip2", recipe.layer) == recipe
    tower, expected = load_text_encoder(recipe, device="cpu"), stock_text_rows(folder, SENTENCES, 64)
    assert relative_error(tower.encode(SENTENCES), expected) < 1e-5
    assert cosines(tower.encode(SENTENCES * 9), np.tile(expected, (9, 1))).min() > 0.9995
    code = "import extractors.backbones as b; b.load_text_encoder(b.resolve_recipe('siglip2')).encode(['a dog'])"
    assert heavy_imports_of(code) == []


@pytest.mark.parametrize(("fast", "least_cosine"), [(False, 0.999), (True, 0.99)])
def test_siglip2_gives_the_reference_features(fast, least_cosine, siglip2, shared_data):
    recipe, video = siglip2[0], next((shared_data / "splices" / "videos" / "val").glob("val_000.*"))
    with DecoderProcess() as decoder:
        windows, *_ = decoder.decode(video, recipe.sampling, recipe.resize)
    picked = np.arange(len(windows.indexes))[::6]
    rows = load_backbone(recipe, device="cpu", fast=fast).encode(windows.frames, windows.indexes[picked])
    with h5py.File(shared_data / "splices" / "siglip2.h5") as reference:
        assert cosines(rows, reference["val_000"][picked].astype(np.float32)).mean() > least_cosine


def test_a_sentencepiece_vocabulary_alone_is_enough(tiny_siglip, tmp_path):
    """SigLIP 1 is published like this, and its tokenizer needs protobuf."""
    folder = shutil.copytree(tiny_siglip, tmp_path / "copy", ignore=shutil.ignore_patterns("tokenizer*"))
    with (folder / "spiece.model").open("wb") as file:
        text = iter(["a dog runs", "a cat sits"])
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=text, model_writer=file, model_type="char", minloglevel=2
        )
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "SiglipTokenizer"}))
    dog, cat = load_text_encoder(resolve_recipe(f"hf:{folder}")).encode(["a dog", "a cat"])
    assert not np.allclose(dog, cat)
