"""The built package, in a new environment and outside the checkout."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import httpx
import pytest

from grounding.moments import iou
from tests.support.commands import write_library

ROOT = Path(__file__).parents[1]


def output_of(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("versions", ["newest", "lowest"])
def test_the_three_commands_run_from_a_wheel_without_extras(versions, shared_data, tmp_path):
    """An environment takes several GB. Set PIPELINE_TEST_ENVIRONMENTS to a folder to keep them for the next run."""
    call = partial(output_of, folder=tmp_path)
    environment = Path(os.environ.get("PIPELINE_TEST_ENVIRONMENTS", tmp_path)) / versions
    python, uv = environment / "bin/python", (sys.executable, "-m", "uv")
    call(*uv, "build", "--wheel", "--out-dir", "dist", ROOT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    if not environment.exists():
        call(sys.executable, "-m", "venv", environment)
    if versions == "lowest":
        # A wheel's requirements don't count as direct ones, so they are resolved from the project's own list.
        call(
            *uv,
            "pip",
            "compile",
            "--python",
            python,
            "--resolution",
            "lowest-direct",
            ROOT / "pyproject.toml",
            "-o",
            "lowest.txt",
        )
        call(*uv, "pip", "sync", "--python", python, "lowest.txt")
    else:
        call(python, "-m", "pip", "install", wheel)
    call(*uv, "pip", "install", "--python", python, "--no-deps", "--reinstall", wheel)

    def pipeline(*arguments):
        return json.loads(call(environment / "bin/pipeline", *arguments, "--json"))

    footage = shared_data / "footage"
    assert pipeline("extract", "--videos", footage)["extracted"] == 2
    trained = pipeline("train", "--annotations", footage / "annotations.csv")
    answer = pipeline("localize", footage / "v_GGSY1Qvo990.mp4", "she lifts the barbell over her head")
    assert Path(tmp_path, trained["checkpoint"]).exists() and answer["results"][0]["moments"]

    # The parts of the product that lean on other libraries: nltk, torch's training, matplotlib and PyAV's encoders.
    words = ("--model", "ablr", "--glove", "none", "--epochs", 1, "--run", "words", "--set", "tokenizer=nltk")
    assert pipeline("train", *words)["model"] == "ablr"
    files = ("--run", "words", "--plot", "a.png", "--clip", "a.mp4")
    assert len(pipeline("localize", footage / "v_ZNVhz7ctTq0.mp4", "a dog walks", *files)["files"]) == 2
    # And openpyxl and pympi.
    assert len(pipeline("code", "a dog walks", "--zero-shot", "--elan", "--boris")["files"]) == 9


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_command_works_once_installed(tmp_path, source):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    call = partial(output_of, folder=tmp_path)

    def pipeline(*arguments):
        return json.loads(call(program, *arguments, "--json"))

    call(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        requirement = f"{next((tmp_path / 'dist').glob('*.whl'))}[serve]"
    else:
        requirement = f"git+{ROOT.as_uri()}"
    call(tmp_path / "venv/bin/python", "-m", "pip", "install", requirement)
    program = tmp_path / "venv/bin/pipeline"

    write_library(tmp_path / "videos", count=2)
    assert pipeline("localize", "videos/clip0.mp4", "a red screen", "--plot", "a.png", "--clip", "a.mp4")["files"]
    if source == "git":
        return
    assert pipeline("extract", "--videos", "videos", "--backbone", "siglip2")["extracted"] == 1
    assert pipeline("train", "--model", "msat", "--glove", "none", "--epochs", 1, "--set", "folds=0")["model"] == "msat"
    assert pipeline("evaluate", "--annotations", "videos/annotations.csv", "--report", "a.html")["pairs"] == 8
    assert pipeline("search", "a red screen", "--zero-shot", "--ignore-labels")["moments"]
    call(tmp_path / "venv/bin/python", "-c", "import numpy; numpy.save('rows.npy', numpy.ones((4, 3)))")
    assert pipeline("import", "rows.npy")["imported"] == 1
    assert pipeline("status")["runs"] and pipeline("clean", "--caches")["removed"]
    assert pipeline("backbones")["backbones"] and pipeline("presets")["presets"]
    steps = pipeline("demo")
    truth, demo = (steps["truth"]["start"], steps["truth"]["end"]), steps["evaluate"]
    before, after = (steps[step]["results"][0]["moments"][0] for step in ("before", "localize"))
    assert iou((before["start"], before["end"]), truth) < 0.5 and iou((after["start"], after["end"]), truth) > 0.8
    assert demo["metrics"]["mIoU"] > demo["baselines"]["fixed_span"]["mIoU"] + 30

    command = [program, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as server:
        try:
            with httpx.Client(
                base_url=json.loads(server.stdout.readline())["url"], trust_env=False, timeout=120
            ) as page:
                assert "main.js" in page.get("").text and page.get("main.js").is_success
                assert page.post("api/search", json={"query": "a colour"}).json()["moments"]
        finally:
            server.terminate()
