"""The built package, in a new environment and outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.commands import write_library

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_command_works_once_installed(tmp_path, source):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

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
    assert pipeline("train", "--model", "msat", "--glove", "none", "--epochs", 1)["model"] == "msat"
    assert pipeline("evaluate", "--annotations", "videos/annotations.csv", "--report", "a.html")["pairs"] == 8
    assert pipeline("search", "a red screen", "--zero-shot")["moments"]
    call(tmp_path / "venv/bin/python", "-c", "import numpy; numpy.save('rows.npy', numpy.ones((4, 3)))")
    assert pipeline("import", "rows.npy")["imported"] == 1
    assert pipeline("status")["runs"] and pipeline("clean", "--caches")["removed"]
    assert pipeline("backbones")["backbones"] and pipeline("presets")["presets"]
    demo = pipeline("demo")["evaluate"]
    assert demo["metrics"]["mIoU"] > demo["baselines"]["fixed_span"]["mIoU"] + 30

    command = [program, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as server:
        try:
            with httpx.Client(
                base_url=json.loads(server.stdout.readline())["url"], trust_env=False, timeout=120
            ) as page:
                assert "main.js" in page.get("").text and page.get("main.js").is_success
                assert page.post("api/search", json={"query": "a red screen"}).json()["moments"]
        finally:
            server.terminate()
