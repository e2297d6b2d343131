"""Has espeak-ng read the ten shortest tutorials on their subtitles' times, and recognises what it said.

python -m benchmarks.narrated --data ../shared/data --folder DIR --workspace DIR

The folder gets the narrated videos and their labels.json, for `pipeline evaluate --by speech`.
"""

import argparse
import io
import json
import re
import subprocess
import time
import wave
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from benchmarks.bench import print_table
from extractors.timed_text.lines import Line
from extractors.timed_text.subtitles import read_subtitle_file
from workflows.extraction.tracks import TrackChoice, remember_track_choice, transcript
from workflows.library.library import Library
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder

_RATE = 22_050
_WORDS_PER_MINUTE = 160


def speak(text: str, words_per_minute: int) -> np.ndarray:
    command = ["espeak-ng", "-v", "en-us", "-z", "-s", str(words_per_minute), "--stdin", "--stdout"]
    with wave.open(
        io.BytesIO(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)
    ) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16)


def narrate(lines: list[Line], duration_seconds: float, path: Path) -> None:
    """A blank video in which each line starts on time, and is spoken faster if it wouldn't end on time."""
    sound = np.zeros(round(duration_seconds * _RATE), np.int16)
    for line in lines:
        slot = sound[round(line.start_seconds * _RATE) : round(line.end_seconds * _RATE)]
        said = speak(line.text, _WORDS_PER_MINUTE)
        if len(said) > len(slot):
            said = speak(line.text, round(1.05 * _WORDS_PER_MINUTE * len(said) / len(slot)))
        slot[: len(said)] = said[: len(slot)]
    picture = ["-f", "lavfi", "-i", f"color=gray:s=64x48:r=1:d={duration_seconds}"]
    voice = ["-f", "s16le", "-ar", str(_RATE), "-i", "-"]
    subprocess.run(["ffmpeg", "-v", "error", *picture, *voice, f"file:{path}"], input=sound.tobytes(), check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--data", "--folder", "--workspace"):
        parser.add_argument(name, type=Path, required=True)
    arguments = parser.parse_args()
    tutorials, folder = arguments.data / "tutorials", arguments.folder
    labels = json.loads((tutorials / "labels.json").read_text())
    names = sorted(labels, key=lambda name: (labels[name]["duration"], name))[:10]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "labels.json").write_text(json.dumps({name: labels[name] for name in names}))
    scripts = {name: read_subtitle_file(tutorials / f"{name}.srt") for name in names}
    for name in names:
        if not (folder / f"{name}.mp4").exists():
            narrate(scripts[name], labels[name]["duration"], folder / f"{name}.mp4")

    context = Context(WorkspaceFolder(arguments.workspace))
    remember_track_choice(context.workspace, TrackChoice(speech=True))
    rows = []
    for video in Library(context).add([folder])[0]:
        started = time.process_time()
        heard, _ = transcript(context, video)
        cost = (time.process_time() - started) / heard.duration_seconds
        said = _words(" ".join(line.text for line in scripts[Path(video.path).stem]))
        matcher = SequenceMatcher(None, said, _words(" ".join(cue.text for cue in heard.cues)), autojunk=False)
        right = sum(block.size for block in matcher.get_matching_blocks()) / len(said)
        rows.append(
            [Path(video.path).stem, f"{heard.duration_seconds:.0f}", f"{len(said)}", f"{right:.1%}", f"{cost:.2f}"]
        )
    print_table(["tutorial", "seconds", "words", "heard right", "core seconds a second"], rows)


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


if __name__ == "__main__":
    main()
