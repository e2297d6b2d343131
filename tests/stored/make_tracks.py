"""Stores a small project with timed text, as this release writes it. Run it once for each format version.

    python -m tests.stored.make_tracks /example/project tests/stored/tracks-v1.zip

Stand-ins recognise the speech and the text on screen, so that no model is needed. The rest is the real program.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from extractors.timed_text.lines import Line
from tests.stored.make import _join_manifest
from tests.support.commands import run_here
from tests.support.videos import write_video

EXTRACT = ["extract", "--videos", "videos", "--backbone", "pixels", "--speech", "--text", "--json"]
TRANSCRIPTS = [["videos/subtitled.mp4"], ["videos/spoken.mp4"], ["videos/spoken.mp4", "--by", "text"]]


def make():
    write_video(Path("videos/subtitled.mp4"), seconds=3, fps=1)
    write_video(Path("videos/spoken.mp4"), seconds=4, fps=1, sound=np.zeros_like)
    Path("videos/subtitled.srt").write_text("1\n00:00:00,500 --> 00:00:02,000\nUn écran rouge\n", encoding="utf-8")
    heard, seen = Line(1.0, 2.5, "Good morning", ((1.0, 1.5), (1.5, 2.5))), Line(0.0, 2.0, "EXIT", ())
    with (
        patch("extractors.timed_text.speech.SpeechRecogniser.read", return_value=[heard]),
        patch("extractors.timed_text.on_screen.ScreenReader.read", return_value=[seen]),
    ):
        run_here(*EXTRACT)
    Path("expected.json").write_text(json.dumps(observed(), indent=1))
    _join_manifest()


def observed():
    transcripts = [run_here("transcript", *arguments, "--json").json for arguments in TRANSCRIPTS]
    return {
        "extract": run_here(*EXTRACT).json,
        "transcripts": [{name: value for name, value in each.items() if name != "video"} for each in transcripts],
        "status": sorted(run_here("status", "--json").json["tracks"], key=lambda tracks: tracks["id"]),
    }


if __name__ == "__main__":
    project, archive = (Path(argument).absolute() for argument in sys.argv[1:])
    project.mkdir(parents=True)
    os.chdir(project)
    try:
        make()
        shutil.make_archive(str(archive.with_suffix("")), "zip", project)
    finally:
        shutil.rmtree(project)
