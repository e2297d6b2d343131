import numpy as np
import pytest

import pipeline
from grounding.arrays import unit
from grounding.moments import iou
from grounding.zero_shot import ZeroShot
from tests.support.commands import feature_files, flip_a_byte, run_here, write_scenes, write_table
from workflows.encoders.queries import TextEmbedder
from workflows.workspace.progress import SILENT


@pytest.fixture(scope="module")
def planted(tmp_path_factory, siglip2):
    """Noise for 40 videos, one of them long, with rows that point at a query's own vector planted in two."""
    from extractors.backbones import load_text_encoder, resolve_recipe

    folder, random = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    tower = load_text_encoder(resolve_recipe("siglip2"))
    places = {"a horse jumps over a fence": ("17", 20, 30), "someone plays the violin": ("0", 2500, 2512)}
    videos = {str(number): random.normal(size=(4000 if number == 0 else 60, 768)) / 768**0.5 for number in range(40)}
    for query, (name, start, end) in places.items():
        vector = unit(tower.encode([query])[0])
        videos[name][start:end] += 0.4 * vector / np.linalg.norm(vector)
    for name, rows in videos.items():
        np.save(folder / f"{name}.npy", rows.astype(np.float32))
    return folder, places


def test_the_right_moment_of_the_right_video_comes_first(planted, workspace):
    folder, places = planted
    run_here("import", folder, "--name", "noise", "--recipe", "siglip2")
    for query, (name, *span) in places.items():
        moments = run_here("search", query, "--top", 3, "--json").json["moments"]
        assert len(moments) == 3 and moments[0]["video"] == name
        assert iou((moments[0]["start"], moments[0]["end"]), span) > 0.7
        assert all(m["video"] != name or iou((m["start"], m["end"]), span) < 0.5 for m in moments[1:])


def test_the_index_is_made_once_and_mended_when_damaged(planted, workspace):
    folder, places = planted
    query = next(iter(places))
    run_here("import", folder, "--name", "noise", "--recipe", "siglip2")
    expected = pipeline.search(query)
    (segment,) = workspace.glob("index/*/*.h5")
    written = segment.stat().st_mtime_ns, segment.read_bytes()
    assert pipeline.search(query) == expected and segment.stat().st_mtime_ns == written[0]
    flip_a_byte(segment)
    assert pipeline.search(query) == expected and segment.read_bytes() == written[1]


def test_videos_added_one_by_one_do_not_leave_a_file_each(tmp_path, workspace, tiny_tower):
    for number in range(12):
        np.save(tmp_path / f"{number}.npy", np.random.default_rng(number).normal(size=(9, 32)))
        run_here("import", tmp_path / f"{number}.npy", "--name", "rows", "--recipe", tiny_tower)
        assert len({match.video for match in pipeline.search("anything", top=999)}) == number + 1
    assert len(list(workspace.glob("index/*/*.h5"))) < 9


def test_a_run_searches_only_the_named_videos_and_extracts_what_is_missing(trained, tmp_path):
    write_scenes(tmp_path / "new" / "with.mp4", [("green", 5), ("red", 5), ("white", 5), ("blue", 5)])
    write_scenes(tmp_path / "new" / "other.mp4", [("green", 5), ("white", 5), ("yellow", 5), ("blue", 5)])
    outcome = run_here(
        "search",
        "a red screen",
        "--videos",
        tmp_path / "new",
        "--top",
        2,
        "--clip",
        tmp_path / "clips",
        "--plot",
        tmp_path / "p.png",
        "--json",
    )
    assert "Extracting 2 videos" in outcome.err
    assert outcome.json["moments"][0]["video"] == str(tmp_path / "new" / "with.mp4")
    assert all(moment["video"].startswith(str(tmp_path)) for moment in outcome.json["moments"])
    assert len(list((tmp_path / "clips").iterdir())) == 2


def test_an_empty_workspace_says_what_to_do(workspace):
    assert "--videos FOLDER" in run_here("search", "anything", expect=2).err


def test_a_folder_that_has_moved_is_named(videos, workspace, tiny_tower):
    run_here("extract", "--videos", videos, "--backbone", tiny_tower)
    assert "moved or gone" not in run_here("search", "anything").err
    moved = videos.rename(videos.with_name("moved"))
    assert "moved or gone" in run_here("search", "anything").err
    for command in ("extract", "train"):
        assert f"Moved or gone since the last command: {videos}" in run_here(command, expect=2).err
    assert "moved or gone" not in run_here("search", "anything", "--videos", moved).err


def test_a_wrong_file_that_was_named_once_does_not_join_the_library(library, trained, tmp_path):
    (tmp_path / "notes.txt").write_text("not a video")
    run_here("localize", tmp_path / "notes.txt", "a red screen", expect=2)
    assert run_here("search", "a red screen", "--json").json["failed"] == []
    with pytest.raises(pipeline.InputError, match="empty"):
        pipeline.search("a red screen", videos=library.glob("*.avi"))


def test_the_first_moments_and_the_verdict_do_not_depend_on_top(planted, workspace):
    run_here("import", planted[0], "--name", "noise", "--recipe", "siglip2")
    opened, queries = pipeline.Workspace(), [*planted[1], "a cat sleeps"]
    one, few, many = (opened.search(queries, top=top) for top in (1, 10, 50))
    assert len({tuple(result.found for result in results) for results in (one, few, many)}) == 1
    for shorter, longer in zip(few, many, strict=True):
        assert shorter.matches[:3] == longer.matches[:3] and set(shorter.matches) < set(longer.matches)
        fits = [match.moment.fits for match in longer.matches]
        assert len(fits) == 50 and fits == sorted(fits, reverse=True) and fits[0] == longer.found


def test_a_weak_match_fits_in_its_own_video_but_not_in_a_large_library(tmp_path, workspace, siglip2):
    """Its score is the same in both."""
    opened, query = pipeline.Workspace(), "a horse jumps over a fence"
    encoder = TextEmbedder(siglip2[0], None, "cpu", SILENT)
    rule, random = ZeroShot(encoder.background), np.random.default_rng(0)
    direction, background = rule.direction(encoder.encode([query])[0].vector), unit(random.normal(size=768))
    rows = unit(background + np.linspace(0, 0.5, 200)[:, None] * direction)
    offsets, spreads = rule.offsets_and_spreads(rows)
    weak = rows[np.abs((rows @ direction - offsets) / spreads - 2.2).argmin()]
    np.save(tmp_path / "weak.npy", np.repeat([rows[0], weak, rows[0]], [10, 5, 10], axis=0))
    np.save(tmp_path / "long.npy", np.repeat(rows[:1], 9000, axis=0))
    opened.import_features(tmp_path / "weak.npy", recipe="siglip2")
    alone = opened.search(query).matches[0].moment
    opened.import_features(tmp_path / "long.npy", recipe="siglip2")
    among_many, localized = opened.search(query).matches[0].moment, opened.localize("weak", query).moments[0]
    assert (alone.fits, localized.fits, among_many.fits) == (True, True, False)
    assert [opened.search(query, top=top).found for top in (1, 50)] == [False, False]
    assert among_many.score == pytest.approx(alone.score) == pytest.approx(localized.score, abs=1e-4)


def test_moments_that_do_not_fit_are_marked_and_only_written_when_asked_for(shared_data, siglip2, workspace, tmp_path):
    run_here("import", shared_data / "natural/siglip2.h5", "--stride", 1, "--recipe", "siglip2")
    asked = ["search", "an escalator", "--top", 4, "--export", table := tmp_path / "moments.csv"]
    outcome = run_here(*asked)
    assert [line.split()[4] for line in outcome.out.splitlines()[-5:]] == ["fits", "yes", "no", "no", "no"]
    assert "for a poor fit: 3 moments" in outcome.err and len(table.read_text().splitlines()) == 2
    assert [each["fits"] for each in run_here(*asked, "--nearest", "--json").json["moments"]] == [True] + [False] * 3
    assert len(table.read_text().splitlines()) == 5


def test_each_result_comes_before_the_next_query_is_searched(tmp_path, workspace, tiny_tower):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(9, 32)))
    events = []
    opened = pipeline.Workspace(progress=lambda update: update.task == "Searching" and events.append(update.done))
    opened.import_features(tmp_path / "rows.npy", recipe=tiny_tower)
    opened.search(["red", "blue"], on_result=lambda result: events.append(result.query))
    assert events == [0, "red", 1, "blue", 2]


def test_a_run_that_cannot_judge_relevance_leaves_a_search_to_zero_shot(library, trained, tiny_tower):
    opened, query = pipeline.Workspace(), "a red screen"
    run = opened.search(query).model
    opened.extract(library, backbone=tiny_tower)
    result = opened.search(query)
    assert result.model.startswith("zero-shot") and result.passed_over == (
        (run, "can't judge which video holds a query"),
    )
    assert opened.localize(library / "clip0.mp4", query).model == run


def test_the_first_pass_uses_the_wording_that_a_run_learnt(tmp_path, workspace, siglip2, monkeypatch):
    """The rows are noise to the tower, so only what was learnt can lead to the one video that shows the term."""
    random, terms = np.random.default_rng(0), ["a horse jumps", "someone plays the violin", "rain on a window", "a cat"]
    looks, labels = random.normal(size=(len(terms), 768)), []
    for name in [*(f"taught{number}" for number in range(12)), *map(str, range(40))]:
        rows = np.repeat(random.normal(size=(4, 768)), 6, axis=0)
        if name.startswith("taught"):
            order = random.permutation(4)
            rows = np.repeat(looks[order], 6, axis=0)
            labels += [(name, 6 * place, 6 * place + 6, terms[term]) for place, term in enumerate(order)]
        elif int(name) < 4:
            rows[6:12] = looks[int(name)]
        folder = tmp_path / ("taught" if name.startswith("taught") else "library")
        folder.mkdir(exist_ok=True)
        np.save(folder / f"{name}.npy", rows + 0.1 * random.normal(size=rows.shape))
    teacher = pipeline.Workspace(tmp_path / "teacher")
    teacher.import_features(tmp_path / "taught", recipe="siglip2")
    run = teacher.train(write_table(tmp_path / "labels.csv", labels), model="guided", epochs=1, set={"folds": 0})

    monkeypatch.setattr("workflows.retrieval.pictures._FEWEST_SEGMENTS", 2)
    library = pipeline.Workspace()
    library.import_features(tmp_path / "library", recipe="siglip2")
    assert [result.matches[0].video for result in library.search(terms, top=1, run=run.checkpoint)] == [
        "0",
        "1",
        "2",
        "3",
    ]


def test_damaged_features_that_a_search_comes_across_are_extracted_again(library, trained):
    flip_a_byte(feature_files(trained)[0], keep_time=True)
    outcome = run_here("search", "a red screen", "--json")
    assert "extracted again" in outcome.err and outcome.json["covered"] == 8


def test_a_query_of_unknown_words_costs_only_itself(trained, tmp_path):
    (tmp_path / "queries.txt").write_text("zzz\na red screen\n")
    asked = ["--queries", tmp_path / "queries.txt", "--ignore-labels", "--json"]
    unknown, red = run_here("search", *asked, expect=1).json["results"]
    assert not unknown["moments"] and "none of these words" in unknown["note"] and red["moments"]
