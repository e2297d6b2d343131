import json
import shutil

import numpy as np
import pytest

from tests.support.commands import TINY, run_here, stored_weights, write_library, write_scenes, write_table
from workflows.runs.checkpoints import StoredRun
from workflows.runs.settings import Settings, preset_names, read_preset

pytestmark = pytest.mark.usefixtures("no_curves")
QUICK = ["train", *TINY, "--epochs", 2]


def metadata(workspace, name="run"):
    return StoredRun.at(workspace / "runs" / name / "model.safetensors").metadata


def records(workspace, name="run"):
    return [json.loads(line) for line in (workspace / "runs" / name / "metrics.jsonl").read_text().splitlines()]


def test_a_bare_run_learns_and_keeps_its_best_checkpoint(trained, tmp_path):
    kept = metadata(trained)
    assert (kept.training_pairs, kept.validation_pairs) == (24, 8)
    assert kept.validation["mIoU"] == max(record["val"]["mIoU"] for record in records(trained))
    assert (trained / "runs/run/curves.png").read_bytes().startswith(b"\x89PNG")
    write_library(tmp_path / "unseen", seed=5)
    result = run_here("evaluate", "--annotations", tmp_path / "unseen/annotations.csv", "--json").json
    assert result["metrics"]["mIoU"] > result["baselines"]["fixed_span"]["mIoU"] + 15


def test_the_same_command_does_nothing_and_changed_labels_make_a_new_run(videos, extracted):
    command = [*QUICK, "--annotations", videos / "annotations.csv", "--json"]
    first = run_here(*command).json
    assert run_here(*QUICK, "--json").json == first | {"cached": True}
    with (videos / "annotations.csv").open("a") as file:
        file.write("clip0,0,1,the very start\n")
    assert run_here("status", "--json").json["runs"][0]["state"] == "stale"
    assert run_here(*command).json["run"] != first["run"]


def test_a_named_run_is_never_replaced_by_accident(extracted):
    run_here(*QUICK, "--run", "run")
    before = stored_weights(extracted)
    assert "differs in its seed" in run_here(*QUICK, "--run", "run", "--seed", 1, expect=2).err
    np.testing.assert_equal(stored_weights(extracted), before)
    run_here(*QUICK, "--run", "run", "--seed", 1, "--overwrite")
    assert metadata(extracted).settings["seed"] == 1


def test_without_annotations_it_shows_an_example(library, tmp_path, workspace):
    (tmp_path / "bare" / "videos").mkdir(parents=True)
    run_here(
        "extract", "--videos", shutil.copy(library / "clip0.mp4", tmp_path / "bare/videos"), "--backbone", "pixels"
    )
    example = run_here("train", expect=2).err.strip().splitlines()[-3:]
    assert example[0] == "video,start,end,query" and all(line.count(",") == 3 for line in example)


def test_too_few_videos_are_all_trained_on_and_missing_ones_reported(extracted, tmp_path):
    labels = write_table(
        tmp_path / "few.csv", [("clip0", 0, 3, "one"), ("clip1.mp4", 1, 999, "two"), ("absent", 0, 1, "x")]
    )
    outcome = run_here(*QUICK, "--annotations", labels, "--run", "run")
    assert "nothing is validated" in outcome.err and "was never validated" in outcome.out
    assert "1 clamped" in outcome.err and "without features: absent" in outcome.err
    assert (metadata(extracted).training_pairs, metadata(extracted).validation) == (2, None)


def test_videos_that_are_new_are_extracted_first(extracted, tmp_path):
    rows = [("new.mp4", *scene) for scene in write_scenes(tmp_path / "new.mp4", [("red", 3), ("blue", 3)])]
    assert "Extracting 1 video" in run_here(*QUICK, "--annotations", write_table(tmp_path / "labels.csv", rows)).err


def test_a_name_that_fits_two_videos_is_refused_until_it_has_a_folder(library, tmp_path, workspace):
    for number, folder in enumerate(("monday", "tuesday")):
        (tmp_path / "all" / folder).mkdir(parents=True)
        shutil.copy(library / f"clip{number}.mp4", tmp_path / "all" / folder / "take.mp4")
    run_here("extract", "--videos", tmp_path / "all", "--backbone", "pixels")
    vague = run_here(*QUICK, "--annotations", write_table(tmp_path / "a.csv", [("take", 0, 2, "x")]), expect=2).err
    assert "monday/take.mp4" in vague and "tuesday/take.mp4" in vague
    rows = [("monday/take", 0, 2, "x"), ("C:\\all\\tuesday\\take.mp4", 0, 2, "y"), ("friday/take.mp4", 0, 2, "z")]
    outcome = run_here(*QUICK, "--annotations", write_table(tmp_path / "b.csv", rows), "--json")
    assert outcome.json["training_pairs"] == 2 and "without features: friday/take.mp4" in outcome.err


def test_it_stops_early(extracted):
    outcome = run_here(
        "train", *TINY, "--epochs", 50, "--set", "patience=2", "--set", "learning_rate=1e-30", "--run", "run"
    )
    assert "Stopped early" in outcome.err and len(records(extracted)) == 3


def test_nan_stops_training_and_keeps_the_last_good_checkpoint(extracted):
    outcome = run_here("train", *TINY, "--epochs", 9, "--set", "learning_rate=1e20", "--run", "run", expect=1)
    assert "not a number" in outcome.err
    assert all(np.isfinite(array).all() for array in stored_weights(extracted).values())
    assert run_here("status", "--json").json["runs"][0]["state"] == "failed"


def test_settings_come_from_files_and_flags_and_reach_tensorboard(extracted, tmp_path):
    pytest.importorskip("tensorboard")
    (tmp_path / "mine.toml").write_text(
        'extends = "ablr-small"\nwidth = 8\nclips = 4\nepochs = 2\nglove = "none"\nfolds = 0\n'
    )
    run_here("train", "--preset", tmp_path / "mine.toml", "--set", "clips=6", "--run", "run", "--tensorboard")
    assert [metadata(extracted).settings[key] for key in ("model", "width", "clips", "epochs")] == ["ablr", 8, 6, 2]
    assert any(b"val/mIoU" in path.read_bytes() for path in (extracted / "runs/run/tensorboard").iterdir())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--set", "learnig_rate=1"], 2, "nearest is 'learning_rate'"),
        (["--set", "layers=many"], 2, "layers can't be 'many'"),
        (["--preset", "msat-taco"], 2, "nearest is 'msat-tacos'"),
        (["--preset", "msat-tacos", "--model", "ablr"], 2, "different models"),
        (["--model", "guided"], 2, "needs features with a text encoder"),
        (["--features", "absent"], 2, "the workspace has pixels"),
        (["--run", "../out"], 2, "can't name a run"),
        (["--glove", "absent.txt"], 2, "no GloVe file"),
        (["--model", "msat"], 1, "--glove FILE, or learn word vectors from the labels with --glove none"),
    ],
)
def test_what_cannot_be_trained_says_why(extracted, arguments, status, message):
    assert message in run_here("train", *arguments, expect=status).err


def test_with_a_text_encoder_a_bare_run_is_guided_and_compared_with_zero_shot(library, workspace, tiny_tower, tmp_path):
    run_here("extract", "--videos", library, "--backbone", tiny_tower)
    rows = [(library / f"clip{n}.mp4", 0, 2, f"the screen of video {n} has a colour") for n in range(3)]
    outcome = run_here("train", "--annotations", write_table(tmp_path / "own.csv", rows), "--epochs", 1, "--json")
    assert outcome.json["model"] == "guided"
    assert outcome.json["baselines"].keys() == {"zero_shot", "whole_video", "fixed_span"}
    assert run_here("localize", library / "clip0.mp4", "a red screen", "--run", outcome.json["run"], "--json").json[
        "results"
    ][0]["found"] in (True, False)


@pytest.mark.parametrize(("moments", "preset"), [(4, "msat-small"), (12, "msat-medium")])
def test_the_larger_msat_needs_many_moments_and_not_just_many_sentences(
    tmp_path, workspace, monkeypatch, moments, preset
):
    monkeypatch.setattr("workflows.training.plan._MANY_MOMENTS", 10)
    np.save(tmp_path / "video.npy", np.random.default_rng(0).normal(size=(20, 8)))
    run_here("import", tmp_path / "video.npy", "--name", "rows", "--stride", 1)
    rows = [("video", n % moments, n % moments + 3, f"sentence number {n}") for n in range(12)]
    options = "--annotations", write_table(tmp_path / "labels.csv", rows), "--model", "msat", "--glove", "none"
    assert run_here("train", *options, "--epochs", 1, "--json").json["run"].startswith(preset)


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_is_valid(preset):
    assert Settings.of(read_preset(preset)).model_name == preset.partition("-")[0]


# One for each way through preparing, training and loading. The encoders and heads have their own tests.
@pytest.mark.parametrize(
    "preset", ["msat-activitynet", "ablr-tacos", "ablr-activitynet-stv-aw", "ablr-activitynet-ablp"]
)
def test_a_preset_trains_saves_loads_and_predicts(tmp_path, workspace, preset, tiny_tower, request):
    if "stv" in preset:
        request.getfixturevalue("siglip2")  # Its sentence encoder comes from the hub too.
    np.save(tmp_path / "video.npy", np.random.default_rng(0).normal(size=(20, 32)))
    run_here("import", tmp_path / "video.npy", "--name", "rows", "--recipe", tiny_tower)
    labels = write_table(tmp_path / "labels.csv", [("video", 2, 9, "a red screen"), ("video", 9, 15, "blue")])
    (tmp_path / "glove.txt").write_text("red 1 0 1\nblue 0 1 1\nscarlet 1 0 0.9\n")
    # At full size a paper's model writes half a gigabyte of optimizer state. Its parameter counts have their own test.
    options = ["--preset", preset, "--set", "width=32", "--glove", tmp_path / "glove.txt", "--epochs", 2]
    run_here("train", "--annotations", labels, *options, "--run", "run")
    assert records(workspace)[-1]["step"] == 2
    (result,) = run_here("localize", "video", "a scarlet screen", "--run", "run", "--json").json["results"]
    assert result["moments"] and all(0 <= moment["start"] < moment["end"] <= 20 for moment in result["moments"])
