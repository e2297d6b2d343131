import json

import h5py
import numpy as np
import pytest

from tests.support.commands import TINY, run_here, stored_rows

MATRICES = {
    name: np.random.default_rng(n).normal(size=(20 + n, 6)).astype(np.float16)
    for n, name in enumerate(["v_a", "s13-d21.avi"])
}


def write_layout(folder, layout):
    if layout in ("datasets", "groups"):
        with h5py.File(folder / "features.hdf5", "w") as file:
            for name, matrix in MATRICES.items():
                file[name if layout == "datasets" else f"{name}/c3d_features"] = matrix
        return folder / "features.hdf5"
    (folder / "features").mkdir()
    for name, matrix in MATRICES.items():
        if layout == "npy":
            np.save(folder / "features" / f"{name}.npy", matrix)
        else:
            np.savez(folder / "features" / f"{name}.npz", features=matrix, times=np.arange(3))
    return folder / "features"


@pytest.mark.parametrize("layout", ["datasets", "groups", "npy", "npz"])
def test_public_layouts(tmp_path, workspace, layout):
    source = write_layout(tmp_path, layout)
    assert run_here("import", source, "--stride", 2, "--json").json["imported"] == 2
    stored = sorted(stored_rows(workspace).values(), key=lambda pair: len(pair[0]))
    for (rows, spans), matrix in zip(stored, MATRICES.values(), strict=True):
        np.testing.assert_array_equal(rows, matrix)
        assert spans[-1].tolist() == [2 * len(matrix) - 2, 2 * len(matrix)]
    assert run_here("import", source, "--stride", 2, "--json").json["cached"] == 2


def test_bad_arrays_are_listed_and_nothing_is_unpickled(tmp_path, workspace):
    folder = write_layout(tmp_path, "npy")
    np.save(folder / "nan.npy", np.full((3, 6), np.nan))
    np.save(folder / "narrow.npy", np.zeros((3, 5)))
    np.save(folder / "pickled.npy", np.array([[{}]], dtype=object))
    result = run_here("import", folder, "--json", expect=1).json
    assert (result["imported"], [failure["video"] for failure in result["failed"]]) == (2, ["nan", "narrow", "pickled"])


def save_arrays(folder, shapes):
    folder.mkdir()
    for number, shape in enumerate(shapes):
        np.save(folder / f"v{number}.npy", np.ones(shape))
    return folder


@pytest.mark.parametrize("lengths", [(5, 7, 9), (30, 30, 30, 12), (300, 400)])
def test_transposed_arrays_are_refused_and_nothing_is_stored(tmp_path, workspace, lengths):
    folder = save_arrays(tmp_path / "rows", [(256, length) for length in lengths])
    assert "transposed" in run_here("import", folder, expect=2).err
    assert not list(workspace.glob("features/*"))


def test_a_fixed_number_of_rows_is_not_taken_for_a_width(tmp_path, workspace):
    folder = save_arrays(tmp_path / "rows", [(16, 64), (16, 64), (16, 63)])
    assert run_here("import", folder, "--json", expect=1).json["imported"] == 2
    more = save_arrays(tmp_path / "more", [(64, 9)])
    assert "transposed" in run_here("import", more, "--name", "rows", expect=2).err


def test_a_lone_array_that_may_be_transposed_gets_a_warning(tmp_path, workspace):
    assert "Is it transposed?" in run_here("import", save_arrays(tmp_path / "rows", [(1024, 30)])).err


def test_a_recipe_must_fit(tmp_path, workspace):
    assert "6 wide" in run_here("import", write_layout(tmp_path, "npy"), "--recipe", "siglip2", expect=2).err


def test_a_model_of_imported_rows_answers_by_id_and_refuses_raw_video(library, tmp_path, workspace):
    run_here("import", write_layout(tmp_path, "groups"), "--name", "public")
    (tmp_path / "charades.txt").write_text("v_a 1 5##a person sits\n")
    assert "--stride" in run_here("train", *TINY, "--annotations", tmp_path / "charades.txt", expect=2).err

    labels = {name: {"duration": 100, "timestamps": [[10, 40]], "sentences": ["a cook"]} for name in ("v_a", "s13-d21")}
    (tmp_path / "train.json").write_text(json.dumps(labels))
    run_here("train", *TINY, "--epochs", 1, "--annotations", tmp_path / "train.json", "--run", "run")
    answer = run_here("localize", "s13-d21", "a cook", "--json").json
    assert (answer["model"], answer["duration"]) == ("run", 100)
    refusal = run_here("localize", library / "clip0.mp4", "a cook", "--run", "run", expect=2).err
    assert "the import 'public'" in refusal and "can't read a raw video" in refusal


def test_an_import_that_names_its_recipe_serves_raw_video(library, extracted, tmp_path):
    rows, _ = next(iter(stored_rows(extracted).values()))
    np.save(tmp_path / "mine.npy", rows)
    about = next(extracted.glob("features/*/about.json"))
    run_here("import", tmp_path / "mine.npy", "--name", "vouched", "--recipe", about)
    run_here("import", tmp_path / "mine.npy", "--name", "lookalike", "--stride", 1)
    (tmp_path / "charades.txt").write_text("mine 1 5##a red screen\n")
    labels = ["--annotations", tmp_path / "charades.txt"]
    run_here("train", *TINY, "--epochs", 1, *labels, "--features", "vouched", "--run", "run")
    assert run_here("localize", library / "clip0.mp4", "a red screen", "--run", "run", "--json").json["model"] == "run"
    refusal = run_here("evaluate", *labels, "--run", "run", "--features", "lookalike", expect=2).err
    assert "'vouched'" in refusal and "'lookalike'" in refusal
