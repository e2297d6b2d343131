"""Every interface chooses the same model, and gets the same answer from it."""

import json
import shutil

import httpx
import numpy as np
import pytest

import pipeline
from tests.support.commands import TINY, run_here, serving, write_scenes, write_table
from workflows.runs.checkpoints import FORMAT_VERSION
from workflows.runs.tensor_files import read_tensors, write_tensors

QUERIES = ["a red screen", "a blue screen"]
TRAININGS = {
    "msat": TINY,
    "ablr": ["--model", "ablr", "--glove", "none", "--set", "width=8", "--set", "clips=8"],
    "guided": ["--model", "guided", "--set", "width=4"],
}


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_tower):
    """Videos whose cuts fall between rows, and a run of each kind."""
    folder, colours, rows = tmp_path_factory.mktemp("project"), ["red", "green", "blue", "white"], []
    for number in range(3):
        scenes = list(zip(np.roll(colours, number), [4.25, 5.5, 4, 3.5 + number], strict=True))
        rows.append([(f"{number}.mp4", *scene) for scene in write_scenes(folder / f"videos/{number}.mp4", scenes)])
    labels = ["--annotations", write_table(folder / "train.csv", rows[0] + rows[1])]
    labels += ["--val", write_table(folder / "val.csv", rows[2]), "--workspace", folder / "workspace"]
    run_here("extract", "--videos", folder / "videos", "--backbone", tiny_tower, *labels[-2:])
    for name, arguments in TRAININGS.items():
        run_here("train", *arguments, *labels, "--epochs", 1, "--run", name)
    return folder


@pytest.fixture(scope="module")
def page(project):
    with (
        serving("--workspace", project / "workspace") as (_, url),
        httpx.Client(base_url=url, trust_env=False, timeout=120) as client,
    ):
        yield client


@pytest.fixture
def copied(project, workspace):
    return shutil.copytree(project / "workspace", workspace)


def set_validation(workspace, name, own, zero_shot=20, fixed_span=10):
    tensors, about = read_tensors(path := workspace / "runs" / name / "model.safetensors", FORMAT_VERSION)
    scores = {"zero_shot": zero_shot, "fixed_span": fixed_span, "whole_video": 5}
    about["baselines"] = {baseline: {"mIoU": value} for baseline, value in scores.items()}
    write_tensors(path, FORMAT_VERSION, tensors, about | {"validation": own and {"mIoU": own}})


def numbers(moments):
    return [moment[key] for moment in moments for key in ("start", "end", "score")]


@pytest.mark.parametrize("run", [None, *TRAININGS])
def test_the_command_python_the_page_and_evaluate_agree(project, page, copied, tmp_path, run):
    video, flags = project / "videos/2.mp4", ["--run", run] if run else ["--zero-shot"]
    choice = {"run": run} if run else {"zero_shot": True}
    printed = run_here("localize", video, *QUERIES, *flags, "--top", 10, "--json").json["results"]
    returned = pipeline.Workspace().localize(video, QUERIES, top=10, **choice)
    labels = write_table(tmp_path / "labels.csv", [(video, 0, 1, query) for query in QUERIES])
    run_here("evaluate", "--annotations", labels, *flags, "--write-predictions", tmp_path / "answers.jsonl")
    evaluated = map(json.loads, (tmp_path / "answers.jsonl").read_text().splitlines())
    video_id = page.get("api/videos").json()["videos"][2]["id"]

    for query, command, python, scored in zip(QUERIES, printed, returned, evaluated, strict=True):
        served = page.post("api/search", json={"query": query, "video": video_id, **choice}).json()
        searched = run_here("search", query, "--videos", video, *flags, "--json").json
        expected = [
            value for moment in python.moments for value in (moment.start_seconds, moment.end_seconds, moment.score)
        ]
        for other in (command, served, scored, searched):
            assert numbers(other["moments"]) == pytest.approx(expected, abs=1e-4)
        assert command["found"] == served["found"] == searched["found"] == python.found
        everywhere = run_here("search", query, *flags, "--json").json
        served = page.post("api/search", json={"query": query, **choice}).json()
        assert numbers(served["moments"]) == pytest.approx(numbers(everywhere["moments"]), abs=1e-4)
        assert (served["found"], served["covered"]) == (everywhere["found"], 3)
    if run in (None, "guided"):
        ends = [
            end
            for result in returned
            for moment in result.moments
            for end in (moment.start_seconds, moment.end_seconds)
        ]
        assert {4.25, 9.75, 13.75} & set(ends), "no end was moved onto a cut"


@pytest.mark.parametrize("run", TRAININGS)
def test_training_reports_the_scores_that_evaluating_gives(project, copied, run):
    workspace = pipeline.Workspace()
    trained = next(each for each in workspace.status().runs if each["name"] == run)
    assert workspace.evaluate(project / "val.csv", run=run).metrics == pytest.approx(trained["validation"])
    zero_shot = workspace.evaluate(project / "val.csv", zero_shot=True)
    assert zero_shot.metrics == pytest.approx(trained["baselines"]["zero_shot"])


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        ({"own": None}, "was never validated"),
        ({"own": 30, "fixed_span": 30}, "did not beat the answers that never look at the video"),
        ({"own": 20}, "did not beat zero-shot"),
    ],
)
def test_only_a_run_that_validation_showed_to_be_good_answers_by_default(project, copied, scores, reason):
    def ask(*flags):
        return run_here("localize", project / "videos/0.mp4", "a red screen", *flags, "--json")

    for name in TRAININGS:
        set_validation(copied, name, **scores)
    assert ask().json["model"].startswith("zero-shot") and ask("--run", "ablr").json["model"] == "ablr"
    set_validation(copied, "ablr", own=21)
    outcome = ask()
    assert (outcome.json["model"], outcome.json["passed_over"]) == ("ablr", [{"run": "guided", "reason": reason}])
    assert f"Passing over the run guided, which {reason}. --run guided takes it." in outcome.err


def test_a_run_on_a_few_imported_videos_answers_for_those_and_does_not_take_over_the_search(project, copied, tmp_path):
    for name in TRAININGS:
        shutil.rmtree(copied / "runs" / name)
    np.save(tmp_path / "other.npy", np.random.default_rng(0).normal(size=(20, 6)))
    run_here("import", tmp_path / "other.npy", "--stride", 1)
    labels = write_table(tmp_path / "labels.csv", [("other", 2, 9, "a red screen")])
    run_here("train", *TINY, "--annotations", labels, "--epochs", 1, "--run", "few")
    workspace = pipeline.Workspace()
    assert workspace.localize("other", "a red screen").model == "few"
    for own in (None, 99):
        set_validation(copied, "few", own)
        result = workspace.search("a red screen")
        assert (result.model[:9], result.covered, result.passed_over[0][0]) == ("zero-shot", 3, "few")
        assert [failure.video for failure in result.left_out] == ["other"] and not result.failed
    outcome = run_here("search", "a red screen", "--run", "few")
    assert "1 video (3 left out), searched by few" in outcome.out and "can't read a raw video" in outcome.err


def test_an_unproven_run_answers_when_zero_shot_has_no_weights(extracted, library, monkeypatch):
    from extractors.errors import DownloadError

    def offline(*_):
        raise DownloadError("Could not download SigLIP 2.")

    run_here("train", *TINY, "--epochs", 1, "--run", "run")
    set_validation(extracted, "run", None)
    monkeypatch.setattr("extractors.backbones.image_text.families.Siglip2.find_weights", offline)
    outcome = run_here("localize", library / "clip0.mp4", "a red screen", "--json")
    assert outcome.json["model"] == "run" and "nothing else can read" in outcome.err


def test_one_video_at_another_stride_costs_the_library_nothing(project, copied, tmp_path):
    write_scenes(tmp_path / "one.mp4", [("yellow", 3)])
    run_here("extract", "--videos", tmp_path / "one.mp4", "--stride", 0.25)
    outcome = run_here("search", "a red screen", "--zero-shot", "--json")
    assert "Extracting" not in outcome.err and outcome.json["covered"] == 4


def test_the_library_holds_what_was_named_until_it_is_forgotten(project, copied, tmp_path):
    def covered():
        return workspace.search("a red screen", zero_shot=True).covered

    workspace = pipeline.Workspace()
    write_scenes(tmp_path / "more/once.mp4", [("yellow", 3)])
    workspace.localize(tmp_path / "more/once.mp4", "a red screen", zero_shot=True)
    assert covered() == 3
    assert workspace.extract(tmp_path / "more").cached == 1
    write_scenes(tmp_path / "more/later.mp4", [("yellow", 4)])
    assert covered() == 5
    assert [(folder.path, folder.videos) for folder in workspace.library()] == [
        (str(project / "videos"), 3),
        (str(tmp_path / "more"), 2),
    ]
    assert "would bring it back" in run_here("library", "--forget", tmp_path / "more/once.mp4", expect=2).err
    assert len(run_here("library", "--forget", project / "videos", "--json").json["folders"]) == 1
    assert covered() == 2
    assert workspace.extract(project / "videos").extracted == 0
