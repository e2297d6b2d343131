import shutil

import pytest

import pipeline
from grounding.annotations import read_annotations
from grounding.moments import iou
from pipeline._demo import draw_demo
from tests.support.commands import feature_files, run, run_here, start, write_scenes, write_table


def test_a_checkpoint_alone_localizes_in_a_new_video(trained_once, tmp_path, workspace):
    shutil.copy(trained_once / "runs/run/model.safetensors", tmp_path / "copy.safetensors")
    scenes = write_scenes(tmp_path / "new.mp4", [("green", 5), ("red", 5), ("white", 5), ("blue", 5)])
    (tmp_path / "queries.txt").write_text("a blue screen\n\n", encoding="utf-16")
    outcome = run(
        "localize",
        "new.mp4",
        "a red screen",
        "--queries",
        "queries.txt",
        "--run",
        "copy.safetensors",
        "--top",
        2,
        "--json",
        cwd=tmp_path,
    )
    assert outcome.err.count("Extracting 1 video") == 1
    assert (outcome.json["video"], outcome.json["duration"], outcome.json["model"]) == ("new.mp4", 20, "run")
    for result, (*truth, query) in zip(outcome.json["results"], scenes[1::2], strict=True):
        best, _ = result["moments"]
        assert (result["query"], result["found"]) == (query, None)
        assert iou((best["start"], best["end"]), truth) > 0.4


def test_an_open_video_needs_its_files_no_more(library, trained):
    result = pipeline.localize(library / "clip0.mp4", "a red screen")
    video = pipeline.Video(library / "clip0.mp4", run="run", workspace=trained)
    for path in feature_files(trained):
        path.unlink()
    assert video.localize("a red screen") == result
    with pytest.raises(pipeline.InputError, match="no file"):
        pipeline.localize("absent/video.mp4", "a red screen")


def test_a_windowed_model_keeps_its_resolution_in_a_long_video(trained, tmp_path):
    others = [("green", 5), ("white", 6), ("blue", 4), ("yellow", 5)]
    write_scenes(tmp_path / "long.mp4", [*others * 12, ("red", 5), *others * 5])
    best = pipeline.localize(tmp_path / "long.mp4", "a red screen").moments[0]
    assert iou((best.start_seconds, best.end_seconds), (240, 245)) > 0.4


def test_a_whole_video_model_warns_of_a_far_longer_video_and_shows_its_attention(extracted, tmp_path):
    run_here("train", "--model", "ablr", "--glove", "none", "--epochs", 1, "--run", "run")
    write_scenes(tmp_path / "long.mp4", [("red", 200)])
    outcome = run_here("localize", tmp_path / "long.mp4", "a red screen", "--run", "run", "--json")
    assert "reads a video whole" in outcome.err
    assert [word for word, _ in outcome.json["results"][0]["word_attention"]] == ["a", "red", "screen"]


@pytest.mark.parametrize(
    ("query", "status", "message"),
    [
        ("  ", 2, "the query is empty"),
        ("?!", 2, "has no words"),
        ("red " * 600, 2, "the limit is 2,000"),
        ("красный экран", 1, "knows none of these words"),
        ("a crimson screen", 0, "doesn't know the words: crimson"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_odd_queries_get_a_plain_message(library, trained, query, status, message):
    assert message in run_here("localize", library / "clip0.mp4", query, expect=status).err


def test_answers_can_be_taken_away_and_an_export_reads_back_as_labels(library, trained, tmp_path):
    files = ["--clip", tmp_path / "best.mp4", "--plot", tmp_path / "plot.png", "--export", tmp_path / "moments.csv"]
    result = run_here("localize", library / "clip0.mp4", "=red screen", *files, "--json").json
    assert sorted(result["files"]) == sorted(map(str, files[1::2])) and all(path.stat().st_size for path in files[1::2])
    assert ",'=red screen," in (tmp_path / "moments.csv").read_text()
    assert {row.query for row in read_annotations(tmp_path / "moments.csv").rows} == {"=red screen"}
    assert "must end in" in run_here("localize", "absent.mp4", "red", "--plot", "plot.doc", expect=2).err


def test_ends_move_onto_the_cuts_also_when_the_file_is_gone(tmp_path, workspace, siglip2):
    scenes = write_scenes(video := tmp_path / "a.mp4", [("white", 4.25), ("red", 5.5), ("blue", 4)])
    begin, end, query = scenes[1]
    best = pipeline.localize(video, query).moments[0]
    assert (best.start_seconds, best.end_seconds) == (begin, end)
    assert pipeline.search(query, videos=video)[0].moment.end_seconds == end
    labels = write_table(tmp_path / "labels.csv", [("a.mp4", *scenes[1])])
    assert run_here("evaluate", "--annotations", labels, "--json").json["metrics"]["mIoU"] == 100
    video.unlink()
    best = pipeline.localize("a.mp4", query).moments[0]
    assert (best.start_seconds, best.end_seconds) == (begin, end)


def test_zero_shot_finds_a_drawn_scene_with_the_real_siglip(tmp_path, workspace, siglip2):
    example = draw_demo(tmp_path / "demo").example
    video = pipeline.Video(example.video)
    result = video.localize(example.description)
    best = result.moments[0]
    assert (result.model, result.found) == ("zero-shot siglip2", True)
    assert iou((best.start_seconds, best.end_seconds), (example.start_seconds, example.end_seconds)) > 0.6
    assert video.localize("two wrestlers fight in a crowded arena").found is False


def test_slips_on_the_command_line_are_named(library, workspace):
    assert "The video comes first" in run_here("localize", "a red screen", library / "clip0.mp4", expect=2).err
    assert "--topp" in run("localize", "--topp", 2, "--json", expect=2).json["error"]


def test_a_flag_that_takes_one_value_is_refused_twice(workspace):
    outcome = run_here("localize", "a.mp4", "red", "--run", "a", "--run=b", expect=2)
    assert "--run takes one value, and was given 2 times" in outcome.err
    assert "no file or folder b" in run_here("search", "red", "--fast", "--fast", *["--videos", "b"] * 2, expect=2).err


def test_a_reader_that_goes_away_costs_no_file(library, trained, tmp_path):
    process = start("localize", library / "clip0.mp4", "a red screen", "--export", tmp_path / "moments.csv")
    process.stdout.close()
    process.stderr.close()
    assert process.wait() == 0 and read_annotations(tmp_path / "moments.csv").rows


def test_a_quoted_query_is_not_quoted_again(library, trained):
    printed = run_here("localize", library / "clip0.mp4", '"a red screen"', "a blue screen").out.splitlines()
    assert [line for line in printed if "screen" in line] == ['"a red screen"', '"a blue screen"']
