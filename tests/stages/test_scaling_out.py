import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support.commands import (
    TINY,
    feature_files,
    kill_and_see_children_go,
    run,
    run_here,
    start,
    stored_rows,
    stored_weights,
    wait_until,
    write_scenes,
)
from workflows.library.scan import share_of
from workflows.runs.checkpoints import find_run
from workflows.workspace.claims import live_claims
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder

pytestmark = pytest.mark.usefixtures("no_curves")
VIDEOS = 8


def write_job(folder, count):
    """Videos that take long enough to lose a worker in the middle: the command that extracts them, and their rows."""
    for number in range(count):
        write_scenes(folder / "videos" / f"{number}.mp4", [("red", 60 + number), ("blue", 60)])
    command = ["extract", "--videos", folder / "videos", "--backbone", "pixels", "--stride", 0.25, "--json"]
    run_here(*command, "--workspace", folder / "alone")
    return command, stored_rows(folder / "alone")


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("long-job"), VIDEOS)


def claimants(workspace):
    pids = set()
    for name in live_claims(workspace / "claims"):
        try:
            pids.add(int((workspace / "claims" / name).read_text().split()[0].rpartition("-")[2]))
        except (FileNotFoundError, IndexError):
            continue
    return pids


def test_shares_cover_the_folder_once_and_weigh_alike(tmp_path):
    files = [str(tmp_path / f"{number}.mp4") for number in range(40)]
    for number, path in enumerate(files):
        Path(path).write_bytes(bytes(number**2))
    shares = [share_of(files, number, 3) for number in (1, 2, 3)]
    assert sorted(path for share in shares for path in share) == sorted(files)
    assert shares[0] == share_of(files[::-1], 1, 3)
    loads = [sum(Path(path).stat().st_size for path in share) for share in shares]
    assert max(loads) < 1.02 * min(loads)


def test_two_shards_at_once_equal_one_process(long_job, workspace):
    command, expected = long_job
    shards = [start(*command, "--shard", f"{number}/2") for number in (1, 2)]
    results = [json.loads(shard.communicate()[0]) for shard in shards]
    assert [(result["extracted"], result["cached"]) for result in results] == [(VIDEOS // 2, 0)] * 2
    lines = [json.loads(line) for path in (workspace / "manifest").iterdir() for line in path.read_text().splitlines()]
    assert sum(line["stage"] == "extract" for line in lines) == sum(line["stage"] == "scan" for line in lines) == VIDEOS
    np.testing.assert_equal(stored_rows(workspace), expected)


def test_a_lost_local_workers_videos_go_to_the_others(long_job, workspace):
    command, expected = long_job
    process = start(*command, "--jobs", 2)
    os.kill(wait_until(lambda: claimants(workspace)).pop(), 9)
    out, messages = process.communicate()
    assert (process.returncode, json.loads(out)["extracted"]) == (0, VIDEOS), messages
    assert "A worker was lost" in messages
    np.testing.assert_equal(stored_rows(workspace), expected)


def test_workers_end_with_a_killed_command(long_job, workspace):
    process = start(*long_job[0], "--jobs", 2)
    assert process.pid not in wait_until(lambda: claimants(workspace))
    kill_and_see_children_go(process)
    assert not live_claims(workspace / "claims")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def kill_tree(pid):
    for member in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()


TWO_NODES = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
sizes = {"num_cpus": 1, "object_store_memory": 100_000_000}
cluster.add_node(include_dashboard=False, temp_dir=sys.argv[1], **sizes)
second = cluster.add_node(**sizes)
print("READY", cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cluster(monkeypatch):
    """A real Ray head and a second node, each with one CPU, on loopback. Yields the address and that node's pid."""
    pytest.importorskip("ray")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Without this, Ray swaps a loopback address for the machine's outer one.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # A short path, since Ray puts sockets in it.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        # A head that finds no such file asks cloud metadata addresses where it runs, even with statistics off.
        (Path(folder) / "ray_bootstrap_config.yaml").write_text("{}")
        # The head notes its address in Ray's usual folder, and doesn't make that.
        (Path(folder) / "ray").mkdir()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, "-c", TWO_NODES, folder], env=os.environ | {"HOME": folder, "RAY_TMPDIR": folder}, **pipes
        ) as nodes:
            try:
                _, address, pid = next(line for line in nodes.stdout if line.startswith("READY")).split()
                yield address, int(pid)
            finally:
                kill_tree(nodes.pid)


@pytest.mark.slow
def test_ray_finishes_the_job_when_a_node_is_killed_midway(tmp_path, workspace, cluster):
    (command, expected), (address, second_node) = write_job(tmp_path, 24), cluster
    process = start(*command, "--ray", address)
    wait_until(
        lambda: (
            process.poll() is not None
            or claimants(workspace) & {child.pid for child in psutil.Process(second_node).children(recursive=True)}
        )
    )
    kill_tree(second_node)
    assert len(feature_files(workspace)) < 24
    out, messages = process.communicate()
    assert (process.returncode, json.loads(out).get("extracted")) == (0, 24), messages
    assert "A worker was lost" in messages
    np.testing.assert_equal(stored_rows(workspace), expected)


def test_a_local_ray_equals_one_process_even_with_a_gpu_that_is_not_cudas(library, reference, workspace, monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')  # As Ray reports Apple's.
    assert (
        run("extract", "--videos", library, "--backbone", "pixels", "--ray", "local", "--json").json["extracted"] == 8
    )
    np.testing.assert_equal(stored_rows(workspace), stored_rows(reference))


def test_a_node_says_what_it_cannot_see(library, tmp_path):
    from extractors.backbones import resolve_recipe
    from workflows.extraction.picture import PictureJob
    from workflows.extraction.ray_workers import what_is_missing
    from workflows.features.store import FeatureKind, FeatureSet
    from workflows.workspace.context import ComputeOptions
    from workflows.workspace.folder import WorkspaceFolder
    from workflows.workspace.videos import VideoFile

    def job(name):
        recipe = resolve_recipe("pixels")
        store = FeatureSet(WorkspaceFolder(tmp_path), FeatureKind.of(recipe))
        return PictureJob(store, [VideoFile(str(library / name), "id")], ComputeOptions(), recipe)

    (tmp_path / "witness").write_text("secret")
    assert what_is_missing(job("clip0.mp4"), tmp_path / "witness", "secret") is None
    assert "workspace" in what_is_missing(job("clip0.mp4"), tmp_path / "witness", "another folder's")
    assert "absent.mp4" in what_is_missing(job("absent.mp4"), tmp_path / "witness", "secret")


def under_torchrun(*arguments, program=("-m", "--", "pipeline"), fails=False):
    launcher = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [sys.executable, "-m", "torch.distributed.run", *launcher, *program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert bool(done.returncode) == fails, done.stderr
    return done


def test_two_ranks_equal_one_with_the_doubled_batch_and_one_rank_resumes_them(library, extracted, tmp_path):
    # 13 rows and no validation: the last weights are kept, and each epoch's last batch leaves one rank empty.
    rows = (library / "annotations.csv").read_text().splitlines()[:14]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    steady = ["dropout=0", "mask_probability=0", "schedule=constant", "warmup=0", "patience=0"]
    train = ["train", *TINY, "--annotations", tmp_path / "labels.csv", "--device", "cpu", "--json"]
    train += [word for setting in steady for word in ("--set", setting)]

    def largest_difference(first, second):
        a, b = stored_weights(extracted, first), stored_weights(extracted, second)
        # Adam scales up the rounding noise in gradients that are truly zero, such as those of attention's key biases.
        return max(
            np.abs(a[name] - b[name]).max(initial=0) for name in a if a[name].dtype.kind == "f" and a[name].ndim > 1
        )

    run_here(*train, "--set", "batch_size=4", "--epochs", 3, "--run", "one")
    assert (
        json.loads(under_torchrun(*train, "--set", "batch_size=2", "--epochs", 3, "--run", "two").stdout)["step"] == 12
    )
    assert largest_difference("one", "two") < 1e-4

    resumed = run_here(*train, "--set", "batch_size=2", "--epochs", 4, "--run", "two")
    assert "Resuming at step 12" in resumed.err and resumed.json["step"] == 12 + 7
    assert largest_difference("one", "two") > 1e-3


SECOND_RANK_FAILS = """
import os, time
import torch.distributed
from grounding.models.posterior.model import WithPosterior
from pipeline._cli.main import main

def no_room(*arguments):
    raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")

if os.environ["RANK"] == "1":
    WithPosterior.losses = no_room
    # As under NCCL, where it waits for the other rank.
    torch.distributed.destroy_process_group = lambda: time.sleep(900)
main()
"""


@pytest.mark.slow
def test_a_failing_rank_says_why_and_ends_the_others(library, extracted, tmp_path):
    (tmp_path / "program.py").write_text(SECOND_RANK_FAILS)
    train = ["train", *TINY, "--annotations", library / "annotations.csv", "--device", "cpu"]
    messages = under_torchrun(*train, program=[tmp_path / "program.py"], fails=True).stderr
    assert "ran out of memory. Lower batch_size" in messages
    assert "unexpected" not in messages


@pytest.fixture
def two_gpus(monkeypatch):
    """A process of torchrun on a pretended machine. Returns the backends that it then asks for."""
    backends = []
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setattr("extractors.devices.gpu_count", lambda: 2)
    monkeypatch.setattr("workflows.training.ranks.gpu_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.set_device", lambda device: None)
    monkeypatch.setattr("torch.distributed.init_process_group", lambda backend, timeout: backends.append(backend))
    monkeypatch.setattr("torch.distributed.get_rank", lambda: 1)
    monkeypatch.setattr("torch.distributed.destroy_process_group", lambda: None)
    return backends


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "cpu:gloo,cuda:nccl"), (False, "gloo")])
def test_gpu_ranks_use_nccl_only_where_there_is_one(two_gpus, monkeypatch, has_nccl, backend):
    from workflows.training.ranks import join_ranks

    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr("torch.distributed.is_nccl_available", lambda: has_nccl)
    with join_ranks("cuda") as ranks:
        assert (ranks.device, two_gpus) == ("cuda:1", [backend])


def test_a_failing_rank_does_not_wait_for_the_others(two_gpus, monkeypatch):
    from workflows.training.ranks import join_ranks

    waited = []
    monkeypatch.setattr("torch.distributed.destroy_process_group", lambda: waited.append(True))
    with pytest.raises(RuntimeError, match="no room"), join_ranks("cpu"):
        raise RuntimeError("no room")
    assert not waited
    with join_ranks("cpu"):
        pass
    assert waited


def test_more_ranks_than_gpus_are_refused(two_gpus, monkeypatch):
    from workflows.training.ranks import join_ranks

    monkeypatch.setenv("LOCAL_RANK", "2")
    with pytest.raises(InputError, match=r"has 2 GPUs\. Start no more processes"), join_ranks("cuda"):
        pass
    assert not two_gpus


def test_validation_in_halves_gives_the_same_figures(library, extracted, monkeypatch):
    import torch

    from grounding.models.posterior.model import WithPosterior

    def validation(name):
        labels = ["--annotations", library / "annotations.csv", "--val", library / "annotations.csv"]
        run_here("train", *TINY, *labels, "--set", "schedule=plateau", "--epochs", 1, "--run", name)
        run = find_run(WorkspaceFolder(extracted), name)
        last = json.loads(run.path.with_name("metrics.jsonl").read_text().splitlines()[-1])
        return run.metadata.validation | {"loss": last["val"]["loss"]}

    def with_room_for_three(method):
        def call(model, samples, *arguments):
            if torch.is_inference_mode_enabled() and len(samples) > 3:
                raise RuntimeError("MPS backend out of memory")
            return method(model, samples, *arguments)

        return call

    whole = validation("whole")
    monkeypatch.setattr(WithPosterior, "losses", with_room_for_three(WithPosterior.losses))
    monkeypatch.setattr(WithPosterior, "predict", with_room_for_three(WithPosterior.predict))
    assert validation("halved") == pytest.approx(whole, rel=1e-4)
