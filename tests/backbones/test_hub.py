"""The hub's real client, with its default settings, against a hub on loopback."""

import hashlib
import json
import shutil
import socket
import subprocess
import sys

import pytest
import torch
import xxhash
from safetensors.torch import load_file

from extractors.backbones.weights.hub import PINS, TEXT_FILES, model_folder
from extractors.errors import DownloadError
from tests.support.commands import flip_a_byte, run, write_scenes
from tests.support.hub import first_run_environment, serve_hub
from tests.support.weights import make_image_text_folder

OLD, NEW = "1" * 40, "2" * 40
NAME = "someone/tiny"


def sha256_of(folder):
    return hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()


def python(code, environment):
    prelude = "import sys\nfrom extractors.backbones import *\nfrom extractors.backbones.weights import hub\n"
    return subprocess.run([sys.executable, "-c", prelude + code], env=environment, capture_output=True, text=True)


def output(code, environment):
    done = python(code, environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def pinned(folder, revision=OLD):
    pin = revision, sha256_of(folder), xxhash.xxh3_128_hexdigest((folder / "model.safetensors").read_bytes())
    return f"hub.PINS[{NAME!r}] = hub.Pin{pin!r}; print(hub.model_folder({NAME!r}).name)"


@pytest.fixture
def video(tmp_path):
    write_scenes(tmp_path / "clip.mp4", [("red", 3), ("blue", 3)])
    return tmp_path / "clip.mp4"


def test_a_first_run_downloads_the_model_and_later_commands_need_no_network(tiny_siglip, video, tmp_path, workspace):
    with serve_hub({NAME: {OLD: tiny_siglip}}) as hub:
        environment = first_run_environment(tmp_path, hub.url)
        run("extract", "--videos", video, "--backbone", f"hf:{NAME}", env=environment)
        assert hub.transfers == 1
        hub.requests.clear()
        (ready,) = run("download", f"hf:{NAME}", "--json", env=environment).json["ready"]
        answer = run("localize", video, "a red screen", "--json", env=environment).json
    assert ready["path"].endswith(OLD) and hub.requests == []
    best = answer["results"][0]["moments"][0]
    assert answer["duration"] == 6 and 0 <= best["start"] < best["end"] <= 6


@pytest.mark.slow
def test_a_first_run_with_siglip2_itself(video, tmp_path, workspace, siglip2):
    _, folder = siglip2
    with serve_hub({"google/siglip2-base-patch16-224": {folder.name: folder}}) as hub:
        answer = run("localize", video, "a blue screen", "--json", env=first_run_environment(tmp_path, hub.url)).json
    shutil.rmtree(tmp_path / "hf")
    assert answer["results"][0]["moments"][0]["start"] == pytest.approx(3, abs=1)


def test_a_new_upload_does_not_change_a_pinned_model(tiny_siglip, tmp_path):
    with serve_hub({NAME: {OLD: tiny_siglip, NEW: make_image_text_folder(tmp_path / "new", seed=1)}}) as hub:
        environment = first_run_environment(tmp_path, hub.url)
        before, after = output(f"print(hub.model_folder({NAME!r}).name); {pinned(tiny_siglip)}", environment).split()
    assert (before, after) == (NEW, OLD)


def test_the_same_weights_under_another_revision_need_no_network_and_no_slow_import(tiny_siglip, tmp_path):
    with serve_hub({NAME: {NEW: tiny_siglip}}) as hub:
        environment = first_run_environment(tmp_path, hub.url)
        output(f"import huggingface_hub; huggingface_hub.snapshot_download({NAME!r})", environment)
    slow = "print(*{'httpx', 'httpx2', 'requests', 'torch', 'transformers'} & set(sys.modules))"
    assert output(f"{pinned(tiny_siglip)}; {slow}", environment) == NEW


def test_damaged_weights_are_fetched_again_once(tiny_siglip, tmp_path):
    with serve_hub({NAME: {OLD: tiny_siglip}}) as hub:
        environment = first_run_environment(tmp_path, hub.url)
        hub.damaged_transfers = 9
        refused = python(pinned(tiny_siglip), environment).stderr
        assert f"Could not download {NAME} from 127.0.0.1" in refused and "arrived damaged" in refused
        assert hub.transfers == 2

        hub.damaged_transfers = 0
        assert output(pinned(tiny_siglip), environment) == OLD
        (folder,) = tmp_path.glob("hf/hub/*/snapshots/*")
        assert (sha256_of(folder), hub.transfers) == (sha256_of(tiny_siglip), 3)


@pytest.mark.parametrize("is_pinned", [False, True])
def test_damage_in_the_cache_is_repaired(tiny_siglip, tmp_path, is_pinned):
    find = pinned(tiny_siglip) if is_pinned else f"hub.model_folder({NAME!r})"
    with serve_hub({NAME: {OLD: tiny_siglip}}) as hub:
        environment = first_run_environment(tmp_path, hub.url)
        output(find, environment)
        (weights,) = tmp_path.glob("hf/hub/*/snapshots/*/model.safetensors")
        weights.chmod(0o644)
        flip_a_byte(weights)
        output(find, environment)
    assert sha256_of(weights.parent) == sha256_of(tiny_siglip)


@pytest.mark.parametrize("repository", PINS)
def test_a_pin_has_the_xxh3_of_the_published_weights(repository):
    try:
        folder = model_folder(repository, TEXT_FILES)
    except DownloadError as error:
        pytest.skip(f"needs the model hub: {error.reason}")
    with (folder / "model.safetensors").open("rb") as file:
        assert hashlib.file_digest(file, xxhash.xxh3_128).hexdigest() == PINS[repository].xxh3_128


def test_sharded_bin_weights_are_downloaded_with_progress_and_read(tiny_siglip, tmp_path):
    from extractors.backbones import load_text_encoder, resolve_recipe

    folder = shutil.copytree(tiny_siglip, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    tensors = load_file(tiny_siglip / "model.safetensors")
    shard_of = {name: f"pytorch_model-{1 + number % 2:05d}-of-00002.bin" for number, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        torch.save({name: tensors[name] for name in tensors if shard_of[name] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shard_of}))
    code = f"""
import contextlib
from extractors.storage.downloads import downloads_as_tasks
heard = []
with downloads_as_tasks(lambda *task: contextlib.nullcontext(heard.append)):
    print(hub.model_folder({NAME!r}), round(sum(heard) * 1e6), sep="\\n")
"""
    with serve_hub({NAME: {OLD: folder}}) as hub:
        downloaded, done = output(code, first_run_environment(tmp_path, hub.url)).splitlines()
    assert int(done) == pytest.approx(sum(path.stat().st_size for path in folder.glob("*.bin")), rel=0.01)
    rows = [load_text_encoder(resolve_recipe(f"hf:{one}")).encode(["a dog"]) for one in (downloaded, tiny_siglip)]
    assert rows[0] == pytest.approx(rows[1], abs=1e-4)


def test_a_model_that_the_hub_does_not_have_is_named(tmp_path):
    with serve_hub({}) as hub:
        outcome = run("download", f"hf:{NAME}", expect=2, env=first_run_environment(tmp_path, hub.url))
    assert "neither a folder nor a model" in outcome.err


def test_download_names_the_host_and_the_cause_of_each_failure(tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{refusing.getsockname()[1]}"
        environment = first_run_environment(tmp_path, f"http://{host}") | {"PIPELINE_MIRROR": f"http://{host}"}
        failed = run("download", "--json", expect=1, env=environment).json["failed"]
        assert "Choose from c3d" in run("download", "c3d", "c4d", expect=2, env=environment).err
    titles = ["the C3D weights", "google/siglip2-base-patch16-224", "the GloVe 6B word vectors"]
    assert [one["error"] for one in failed] == [
        f"Could not download {title} from {host}: Connection refused." for title in titles
    ]


def test_a_busy_hub_is_asked_again_and_a_stale_token_is_named(tiny_siglip, tmp_path):
    with serve_hub({NAME: {OLD: tiny_siglip}}) as hub:
        hub.failures = [(503, "Busy"), (401, "Invalid credentials in Authorization header")]
        error = python(f"hub.model_folder({NAME!r})", first_run_environment(tmp_path, hub.url)).stderr
    assert "status 401, 'Invalid credentials in Authorization header'.\nRenew or remove your token" in error
