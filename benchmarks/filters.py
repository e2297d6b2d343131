"""On 2,000 videos with a built index: the page's first search, and filtered searches beside whole ones.

    python -m benchmarks.filters [--folder FOLDER]

The library is that of benchmarks.page. `--folder` keeps it for the next run.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path

import httpx
import psutil

import pipeline
from benchmarks.bench import print_table
from benchmarks.page import fill

_VIDEOS, _ROUNDS = 2_000, 9
_FILTERS = {
    "None": {},
    "A folder of 100": {"folder": ["7"]},
    "All but that folder": {"exclude": ["7"]},
    "A name that 111 have": {"name": ["12*"]},
    "A date that all pass": {"since": "2000"},
}


def page(workspace: Path) -> dict[str, list[float]]:
    """The server's processor seconds for each search. Every filter differs from the last, and every query is new."""
    command = [sys.executable, "-m", "pipeline", "serve", "--port", "0", "--json", "--workspace", workspace]
    started, server = time.perf_counter(), psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    seconds = defaultdict(list)

    def search(**filters: object) -> float:
        before, query = sum(server.cpu_times()[:4]), f"a red car {uuid.uuid4().int % 10**6}"
        client.post("api/search", json={"query": query, **filters}).raise_for_status()
        return sum(server.cpu_times()[:4]) - before

    try:
        with httpx.Client(base_url=json.loads(server.stdout.readline())["url"], timeout=600) as client:
            for route in ("state", "runs", "videos", "labelling", "training"):  # As the page does when it opens.
                client.get(f"api/{route}").raise_for_status()
            search()
            row = time.perf_counter() - started, sum(server.cpu_times()[:4]), os.getloadavg()[0]
            print_table(["Start to first answer, seconds", "Processor seconds", "Load"], [[f"{x:.1f}" for x in row]])
            for name, filters in [*_FILTERS.items()] * _ROUNDS:
                seconds[name].append(search(**filters))
    finally:
        server.terminate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path)
    with tempfile.TemporaryDirectory() as temporary:
        if not ((folder := parser.parse_args().folder or Path(temporary)) / "workspace").exists():
            folder.mkdir(parents=True, exist_ok=True)
            fill(folder, _VIDEOS)
        (workspace := pipeline.Workspace(folder / "workspace")).search("Build the index.")
        in_page, in_python = page(workspace.path), defaultdict(list)
        for name, filters in [*_FILTERS.items()] * _ROUNDS:
            started = time.process_time()
            workspace.search(f"a red car {uuid.uuid4().int % 10**6}", **filters)
            in_python[name].append(time.process_time() - started)
    rows = [[name, *(f"{statistics.median(own[name]):.2f}" for own in (in_python, in_page))] for name in _FILTERS]
    print_table(["Filter", "`Workspace.search`, processor seconds", "The page"], rows)


if __name__ == "__main__":
    main()
