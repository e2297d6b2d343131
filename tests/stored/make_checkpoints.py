"""Stores toy checkpoints of MSAT and ABLR with their answers. They are trained in the project of v1.zip.

    PYTHONPATH=RELEASE python tests/stored/make_checkpoints.py tests/stored/checkpoints-6ba7340.zip

RELEASE is a checkout of 6ba7340, since later releases lack some of these settings.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.support.commands import run_here, write_table

PROJECT = Path(__file__).absolute().with_name("v1.zip")
_NARROW = {
    "msat": "width=8 layers=1 heads=2 clips=8 learned_word_width=4",
    "ablr": "width=4 clips=8 learned_word_width=4",
}
# By the run's name: its preset, and the changes to it.
RUNS = {
    "msat-paper": ("msat-activitynet", ""),
    "ablr-paper": ("ablr-tacos", "projection=4"),
    "msat-small": ("msat-small", "dropout=0"),
    "ablr-small": ("ablr-small", "dropout=0"),
    "msat-windows": ("msat-small", "window_seconds=8 pooling=msat"),
    "ablr-unprojected": ("ablr-small", "projection=0 head=threshold"),
    "msat-first": ("_msat-small-1", ""),
    "ablr-first": ("_ablr-small-1", ""),
    "msat-aligned": ("msat-small", "alignment_weight=1"),
    "ablr-aligned": ("ablr-small", "alignment_weight=1"),
    "msat-augmented": ("msat-small", "augment=0.8"),
    "ablr-dropped": ("ablr-small", "feature_dropout=0.5"),
    "msat-curve": ("msat-small", "similarity_curve=true"),
    "ablr-curve": ("ablr-small", "similarity_curve=true alignment_weight=1"),
}
RESUMED = ("msat-small", "ablr-small")
QUERIES = ("a red screen", "the blue one")
IMPORT_SHOWN = ["import", "shown", "--name", "shown", "--recipe", "hf:tower"]


def train_command(name, epochs=4):
    preset, changes = RUNS[name]
    settings = f"{_NARROW[name[:4]]} batch_size=8 learning_rate=0.02 {changes}".split()
    data = ["--annotations", "four.csv", "--features", "imported"]
    if "curve" in name:
        data = ["--annotations", "shown.csv", "--features", "shown", "--weights", "tower"]
    command = ["train", *data, "--preset", preset, "--glove", "glove.txt" if "paper" in name else "none"]
    command += ["--device", "cpu"]
    return [*command, "--epochs", epochs, *(word for setting in settings for word in ("--set", setting))]


def answers_of(name):
    """For each of two queries, the start, end and score of up to three moments."""
    video = ["shown4", "--weights", "tower"] if "curve" in name else ["clip4"]
    asked = (["localize", *video, query, "--run", name, "--ignore-labels"] for query in QUERIES)
    results = (run_here(*each, "--top", 3, "--device", "cpu", "--json").json["results"][0] for each in asked)
    return [[[moment[key] for key in ("start", "end", "score")] for moment in each["moments"]] for each in results]


def write_shown():
    """Rows that plainly show the queries. In the random tower's own rows, the best moment is a matter of chance."""
    from extractors.backbones import load_text_encoder, resolve_recipe
    from grounding.zero_shot import ZeroShot, background_sentences

    tower, random = load_text_encoder(resolve_recipe("hf:tower"), device="cpu"), np.random.default_rng(0)
    shown = ZeroShot(tower.encode(background_sentences())).direction(tower.encode(list(QUERIES))).mean(axis=0)
    scenes = np.repeat([-shown, shown, -shown], [4, 6, 10], axis=0)
    Path("shown").mkdir()
    for number in range(5):
        np.save(f"shown/shown{number}.npy", (scenes + 0.02 * random.normal(size=scenes.shape)).astype(np.float32))
    write_table(Path("shown.csv"), [(f"shown{number}", 4, 10, query) for number in range(4) for query in QUERIES])
    run_here(*IMPORT_SHOWN)


def make(stored):
    write_shown()
    # Four videos are too few to hold any out, so the last weights are kept, and not perhaps the untrained ones.
    labels = Path("videos/annotations.csv").read_text().splitlines(keepends=True)
    Path("four.csv").write_text("".join(line for line in labels if "clip4" not in line))
    Path("glove.txt").write_text("red 1 0 1\nblue 0 1 1\nscreen 1 1 0\n")
    for name in RUNS:
        run_here(*train_command(name), "--run", name)
    unnamed = run_here(*train_command("msat-paper"), "--json").json["run"]
    for name in [*RUNS, unnamed]:
        (stored / ".pipeline/runs" / name).mkdir(parents=True)
        for file in ["model.safetensors", "metrics.jsonl", *["resume.safetensors"] * (name in RESUMED)]:
            shutil.copy(Path(".pipeline/runs", name, file), stored / ".pipeline/runs" / name)
    expected = {"answers": {name: answers_of(name) for name in RUNS}, "unnamed": unnamed, "resumed": {}}
    for name in RESUMED:
        run_here(*train_command(name, epochs=8), "--run", name)
        expected["resumed"][name] = answers_of(name)
    (stored / "checkpoints.json").write_text(json.dumps(expected))
    for file in ("four.csv", "glove.txt"):
        shutil.copy(file, stored)
    shutil.copytree("shown", stored / "shown")


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(PROJECT, project)
        os.chdir(project)
        make(Path(folder))
        shutil.make_archive(str(archive.with_suffix("")), "zip", folder)
