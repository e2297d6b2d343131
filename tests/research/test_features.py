import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import pipeline
from tests.research.conftest import TINY
from tests.support.commands import run_here, write_scenes, write_table


@pytest.mark.parametrize(("name", "key"), [("out.h5", None), ("out.hdf5", "c3d_features"), ("out", None)])
def test_export_then_import_gives_the_same_rows_and_scores(awkward, tmp_path, name, key):
    source, videos = awkward
    assert source.export_features(tmp_path / name, key=key).exported == 3
    copy = pipeline.Workspace(tmp_path / "copy")
    assert copy.import_features(tmp_path / name).imported == 3 and copy.import_features(tmp_path / name).cached == 3
    for video in ("a/clip.mp4", "b/clip.mp4", "other.mp4"):
        before, after = source.features(videos / video), copy.features(video)
        np.testing.assert_array_equal(before.rows, after.rows)
        np.testing.assert_array_equal(before.spans_seconds, after.spans_seconds)
    labels = shutil.copy(videos / "labels.csv", tmp_path)
    source.evaluate(videos / "labels.csv", zero_shot=True, write_predictions=tmp_path / "before.jsonl")
    copy.evaluate(labels, zero_shot=True, write_predictions=tmp_path / "after.jsonl")
    assert (tmp_path / "before.jsonl").read_text() == (tmp_path / "after.jsonl").read_text()


def test_other_programs_read_the_layouts(study):
    rows = np.load("rows/test0.npy").astype(np.float32)
    run_here("export", "tacos.hdf5")
    run_here("export", "activitynet.hdf5", "--key", "c3d_features", "--clips", 4)
    run_here("export", "lighthouse", "--stride", 2)
    with h5py.File("tacos.hdf5") as tacos, h5py.File("activitynet.hdf5") as activitynet:
        assert len(tacos) == 10 and np.array_equal(tacos["test0"][:], rows)
        np.testing.assert_allclose(activitynet["test0"]["c3d_features"][:], rows.reshape(4, 4, 6).mean(1), atol=1e-6)
    np.testing.assert_allclose(np.load("lighthouse/test0.npz")["features"], rows.reshape(8, 2, 6).mean(1), atol=1e-6)

    copy = pipeline.Workspace("copy")
    copy.import_features("tacos.hdf5", name="rows")
    run = "workspace/runs/my_run-seed1"
    assert copy.evaluate("test.csv", run=run).metrics == study.evaluate("test.csv", run=run).metrics


def test_a_long_videos_times_fit_in_hdf5(tmp_path, workspace):
    np.save(tmp_path / "long.npy", np.ones((9000, 2)))
    run_here("import", tmp_path / "long.npy", "--stride", 0.5)
    run_here("export", tmp_path / "out.h5")
    run_here("import", tmp_path / "out.h5")
    assert pipeline.Workspace().features("long", features="out").spans_seconds[-1, 1] == 4500


def test_names_stay_inside_and_apart_and_nothing_is_replaced(tmp_path, workspace):
    names = ["../../up", f"{tmp_path}/absolute", "..", ".hidden", "Same", "same", "up"]
    torch.save({name: torch.full((3, 2), float(number)) for number, name in enumerate(names)}, tmp_path / "odd.pt")
    run_here("import", tmp_path / "odd.pt")
    before, out = set(tmp_path.rglob("*.npz")), tmp_path / "deep/down/out"
    assert "is exported as same~2" in run_here("export", out).err
    written = set(tmp_path.rglob("*.npz")) - before
    assert all(path.is_relative_to(out) for path in written) and list(out.parent.iterdir()) == [out]
    assert sorted(np.load(path)["features"][0, 0] for path in written) == list(range(7))
    assert run_here("import", out, "--json").json["imported"] == 7
    (tmp_path / "mine.h5").write_text("mine")
    for taken in (out, tmp_path / "mine.h5"):
        assert "is kept" in run_here("export", taken, "--features", "odd", expect=2).err
    assert "several feature sets" in run_here("export", tmp_path / "new", expect=2).err


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pt_files_give_their_tensors_and_run_no_code(tmp_path, workspace):
    (folder := tmp_path / "tensors").mkdir()
    torch.save(torch.ones(5, 4, dtype=torch.bfloat16, requires_grad=True), folder / "plain.pt")
    torch.save({"features": torch.ones(3, 4), "times": torch.ones(3, 2)}, folder / "named.pth")
    torch.save(Trap(tmp_path / "sprung"), folder / "code.pt")
    (folder / "cut.pt").write_bytes((folder / "plain.pt").read_bytes()[:200])
    result = run_here("import", folder, "--stride", 1, "--json", expect=1).json
    assert result["imported"] == 2 and [failure["video"] for failure in result["failed"]] == ["code", "cut"]
    assert "more than tensors" in run_here("import", folder / "code.pt", expect=2).err
    assert not (tmp_path / "sprung").exists()
    np.testing.assert_array_equal(pipeline.Workspace().features("plain").rows, np.ones((5, 4)))


def test_two_sets_are_joined_on_the_first_ones_grid(study):
    Path("fine").mkdir()
    for path in Path("rows").iterdir():
        np.save(f"fine/{path.name}", np.tile([[60.0, 0], [0, 80]], (16, 1)))
    study.import_features("fine")
    joined, rows = study.features("test0", features=["rows", "fine"]).rows, np.load("rows/test0.npy")
    np.testing.assert_allclose(joined[:, :6], rows / np.linalg.norm(rows, axis=1, keepdims=True), atol=1e-6)
    np.testing.assert_allclose(joined[:, 6:], [[0.6, 0.8]] * 16, atol=1e-6)

    settings = [
        word for key, value in (TINY | {"span_posterior": True}).items() for word in ("--set", f"{key}={value}")
    ]
    train = ["train", "--annotations", "train.csv", "--glove", "none", *settings, "--epochs", 5, "--features", "rows"]
    assert run_here(*train, "--features", "fine", "--run", "both", "--json").json["features"] == "rows+fine"
    scored = study.evaluate("test.csv", run="both")
    assert scored.metrics["mIoU"] > scored.baselines["fixed_span"]["mIoU"] + 20
    assert study.search("a red screen", run="both").covered == 10
    assert study.export_features("both.h5", features="rows+fine").exported == 10
    assert "with itself" in run_here(*train, "--features", "rows", expect=2).err
    with pytest.raises(pipeline.InputError, match="can't read"):
        study.evaluate("test.csv", run="both", features=["fine", "rows"])
    shutil.rmtree("workspace/features/import-fine")
    with pytest.raises(pipeline.InputError, match="lacks the import 'fine'"):
        study.localize("test0", "a red screen", run="both")


@pytest.mark.slow
def test_a_run_on_joined_backbones_reads_a_raw_video(awkward, tmp_path, workspace, tiny_tower):
    opened, videos = pipeline.Workspace(), awkward[1]
    how = {"features": ["pixels", tiny_tower], "model": "msat", "glove": "none", "set": TINY, "epochs": 1}
    run = opened.train(videos / "labels.csv", **how)
    write_scenes(tmp_path / "new.mp4", [("red", 2), ("blue", 3)])
    result = pipeline.Workspace(tmp_path / "empty").localize(tmp_path / "new.mp4", "a red screen", run=run.checkpoint)
    assert result.moments and result.duration_seconds == pytest.approx(5)


def test_an_import_without_times_joins_extracted_features(awkward, tmp_path, workspace, no_curves):
    opened, videos = pipeline.Workspace(), awkward[1]
    opened.extract(videos / "other.mp4", backbone="pixels")
    np.save(tmp_path / "other.npy", np.eye(3))
    opened.import_features(tmp_path / "other.npy", name="thirds")
    joined = opened.features(videos / "other.mp4", features="pixels+thirds")
    assert joined.rows[:, -3:].argmax(axis=1)[[0, 3, 7]].tolist() == [0, 1, 2] and joined.spans_seconds[-1, 1] == 7.5
    labels = write_table(tmp_path / "labels.csv", [("other", 0, 3, "a red screen")])
    run = opened.train(labels, features="thirds+pixels", glove="none", set=TINY, epochs=1)
    assert opened.evaluate(labels, run=run.name).trained_videos == ["other"]
