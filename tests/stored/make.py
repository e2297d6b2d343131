"""Stores a small project as this release writes it, for later releases to open. Run it once for each format version.

    python -m tests.stored.make /example/project tests/stored/v2.zip
    python -m tests.stored.make /example/project tests/stored/partial-v1.zip
    python -m tests.stored.make /example/project tests/stored/calibration-v2.zip
    python -m tests.stored.make /example/project tests/stored/labels-v3.zip

The folder is made and removed again. Its path stays in the workspace, so choose one that says nothing about you.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np

import pipeline
from tests.support.commands import TINY, run, write_library, write_scenes, write_table
from tests.support.videos import write_long_video
from tests.support.weights import make_image_text_folder
from workflows.library.labels import Label, Labels
from workflows.workspace.folder import WorkspaceFolder

QUERY = "a red screen"
_LABELS = ["--annotations", "videos/annotations.csv", "--epochs", "2"]
_ABLR = ["--model", "ablr", "--glove", "none", "--set", "width=8", "--set", "clips=8"]
_TRAININGS = {
    "msat": [*TINY, "--features", "pixels"],
    "ablr": [*_ABLR, "--features", "imported"],
    "guided": ["--model", "guided", "--features", "hf:tower", "--set", "width=4"],
}


def make(folder):
    """Everything that a user can store, and in expected.json the commands that made it and the answers."""
    Path("videos").mkdir()
    write_library(Path("videos"), count=5)
    make_image_text_folder(Path("tower"))
    Path("rows").mkdir()
    for number in range(5):
        np.save(f"rows/clip{number}.npy", np.random.default_rng(number).normal(size=(20, 6)))
    commands = [
        ["extract", "--videos", "videos", "--backbone", "pixels"],
        ["extract", "--videos", "videos", "--backbone", "hf:tower"],
        ["import", "rows", "--name", "imported", "--stride", "1"],
        *(["train", *arguments, *_LABELS, "--run", name] for name, arguments in _TRAININGS.items()),
    ]
    for command in commands:
        run(*command)
    run("search", QUERY, "--zero-shot")
    with Labels(WorkspaceFolder()).editing() as labels:
        labels.append(Label(str(folder / "videos/clip0.mp4"), 1.5, 4.0, "=un écran rouge"))
    answers = {name: moments_of(name) for name in _TRAININGS}
    Path("expected.json").write_text(json.dumps({"commands": commands, "answers": answers}, indent=1))

    _join_manifest()
    # One run's optimizer state is enough, and keeps the archive small.
    runs = Path(".pipeline/runs")
    for path in [*runs.glob("*/curves.png"), *runs.glob("[am]*/resume.safetensors")]:
        path.unlink()


def make_partial(folder):
    """A long video that has had a first answer, and no full pass."""
    write_scenes(Path("videos/short.mp4"), [("red", 2)])
    write_long_video(Path("videos/long.mp4"), 240)
    make_image_text_folder(Path("tower"))
    run("extract", "--videos", "videos/short.mp4", "--backbone", "hf:tower")
    Path("expected.json").write_text(json.dumps(run("localize", "videos/long.mp4", QUERY, "--fast", "--json").json))
    _join_manifest()


def make_calibration(folder):
    """Constants that were fitted to long moments, and a guided run that stores them."""
    make_image_text_folder(Path("tower"))
    Path("rows").mkdir()
    for number in range(6):
        np.save(f"rows/clip{number}.npy", np.random.default_rng(number).normal(size=32) * np.ones((150, 1)))
    write_table(Path("labels.csv"), [(f"clip{n % 6}", 4, 150, f"the thing with number {n}") for n in range(120)])
    run("import", "rows", "--name", "rows", "--recipe", "hf:tower")
    labels = ["--annotations", "labels.csv", "--weights", "tower"]
    run("calibrate", *labels)
    run("train", *labels, "--model", "guided", "--set", "width=4", "--epochs", 1, "--run", "guided")
    Path("expected.json").write_text(json.dumps(calibrated_spans()))
    _join_manifest()
    for path in [*Path(".pipeline/runs").glob("*/curves.png"), *Path(".pipeline/runs").glob("*/resume.safetensors")]:
        path.unlink()


def make_labels(folder):
    """A saved label, a verdict with a note that was typed by hand, and a row that can't be read."""
    write_scenes(Path("videos/clip.mp4"), [("red", 4)])
    pipeline.Workspace().labels(add=Label("videos/clip.mp4", 1.5, 4.0, "=un écran rouge"))
    header, saved = (path := WorkspaceFolder().labels).read_text("utf-8").splitlines()
    typed = [f"{folder}/videos/clip.mp4,{start},2,typed,,,no,check this" for start in (1, "soon")]
    path.write_text("\n".join([f"{header},notes", saved, *typed]), "utf-8")
    with Labels(WorkspaceFolder()).editing() as labels:
        Path("expected.json").write_text(json.dumps([vars(label) for label in labels], indent=1))
    _join_manifest()


def calibrated_spans(runner=run):
    asked = ["localize", "clip0", "the thing with number 0", "--weights", "tower", "--ignore-labels", "--json"]
    results = (runner(*asked, *model).json["results"][0] for model in (["--zero-shot"], ["--run", "guided"]))
    return [[result["moments"][0]["start"], result["moments"][0]["end"]] for result in results]


def _join_manifest():
    """A manifest file is named after its writer's host."""
    files = sorted(Path(".pipeline/manifest").iterdir())
    Path(".pipeline/manifest/20260101-000000.host-1.000000.jsonl").write_bytes(b"".join(map(Path.read_bytes, files)))
    for path in files:
        path.unlink()


def moments_of(name, runner=run):
    video = "clip0" if name == "ablr" else "videos/clip0.mp4"
    options = ["--run", name, "--top", 2, "--device", "cpu", *(["--weights", "tower"] if name == "guided" else [])]
    (result,) = runner("localize", video, QUERY, *options, "--ignore-labels", "--json").json["results"]
    return [[moment["start"], moment["end"], moment["score"]] for moment in result["moments"]]


if __name__ == "__main__":
    project, archive = (Path(argument).absolute() for argument in sys.argv[1:])
    project.mkdir(parents=True)
    os.chdir(project)
    try:
        makers = {"partial": make_partial, "calibration": make_calibration, "labels": make_labels}
        makers.get(archive.name.partition("-")[0], make)(project)
        shutil.make_archive(str(archive.with_suffix("")), "zip", project)
    finally:
        shutil.rmtree(project)
