"""How the page's everyday actions grow from 200 videos and labels to 2,000, in a real browser. Needs Chromium on PATH.

    python -m benchmarks.page

The videos are one small clip with a few bytes added to each copy. Their features are a minute of random rows in SigLIP
2's set, so the real text encoder and index answer. The time is processor time, of the server and the browser together.
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.bench import print_table
from extractors.backbones import resolve_recipe
from pipeline._demo import _write_video
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet
from workflows.library.library import Library
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder

_COUNTS = (200, 2_000)
_ROWS = 60
_IDLE_SECONDS = 10


def fill(folder: Path, count: int) -> None:
    _write_video(clip := folder / "clip.mp4", [(0, _ROWS)])
    for number in range(count):
        path = folder / "videos" / f"{number // 100}" / f"{number}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        # A "free" box, which players skip.
        path.write_bytes(clip.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))
    workspace, random = WorkspaceFolder(folder / "workspace"), np.random.default_rng(0)
    features = FeatureSet(workspace, FeatureKind.of(resolve_recipe("siglip2")))
    features.create()
    spans = np.arange(_ROWS)[:, None] + np.array([0.0, 1.0])
    videos, _ = Library(Context(workspace)).add([folder / "videos"])
    for video in videos:
        rows = random.standard_normal((_ROWS, features.kind.dimension), np.float32)
        features.write(FeatureFile(video.id, video.path, video.id, _ROWS, float(_ROWS)), rows, spans, {})
    with workspace.labels.open("w", newline="") as file:
        labels = [(video.path, 1, 2, f"label {n}", f"sha256:{video.id}") for n, video in enumerate(videos)]
        csv.writer(file).writerows([("video", "start", "end", "query", "content_id"), *labels])


def processor_seconds() -> float:
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return total


def actions(page: Page, url: str, count: int) -> dict[str, Callable[[], object]]:
    def open_page() -> None:
        page.goto(url)
        expect(page.locator("#scope option")).to_have_count(count + 1)
        expect(page.locator("#label-count")).to_contain_text(f"{count:,} in")

    def search(query: str) -> None:
        page.fill("#query", query)
        with page.expect_response("**/api/search"):
            page.press("#query", "Enter")
        expect(page.locator(".moment")).to_have_count(10)

    def accept() -> None:
        page.locator(".accept").first.click()
        expect(page.locator(".accept").first).to_have_text("Saved")

    def open_library() -> None:
        page.click("#show-library")
        expect(page.locator("#videos img").first).to_have_js_property("naturalHeight", 144)

    return {
        "Open the page": open_page,
        "The first search ever": lambda: search("a red car"),
        # Not timed: the page and the server catch up with what the first search stored.
        "": lambda: (page.wait_for_timeout(3000), search("a house"), page.wait_for_timeout(3000)),
        "A new search": lambda: search("a boat at sea"),
        "Save a label": accept,
        f"Stand open for {_IDLE_SECONDS} s": lambda: time.sleep(_IDLE_SECONDS),
        "Open the library": open_library,
    }


def measure(page: Page, folder: Path, count: int) -> dict[str, float]:
    command = [sys.executable, "-m", "pipeline", "serve", "--port", "0", "--json", "--workspace", folder / "workspace"]
    seconds = {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            for name, action in actions(page, json.loads(server.stdout.readline())["url"], count).items():
                before = processor_seconds()
                action()
                seconds[name] = processor_seconds() - before
        finally:
            page.goto("about:blank")
            server.terminate()
    return {name: value for name, value in seconds.items() if name}


def main() -> None:
    measured = []
    expect.set_options(timeout=600_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        (page := browser.new_page()).set_default_timeout(600_000)
        for count in _COUNTS:
            with tempfile.TemporaryDirectory() as folder:
                fill(Path(folder), count)
                measured.append(measure(page, Path(folder), count))
    few, many = measured
    rows = [[name, f"{few[name]:.2f} s", f"{many[name]:.2f} s", f"{many[name] / few[name]:.1f}x"] for name in few]
    print_table(["Action", *(f"{count:,} videos and labels" for count in _COUNTS), "Ratio"], rows)


if __name__ == "__main__":
    main()
