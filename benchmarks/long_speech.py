"""Peak memory of a transcript of an hour, over that of ten minutes. Each ten minutes begin with real narration.

python -m benchmarks.long_speech --data ../shared/data
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.bench import Bench, print_table
from extractors.timed_text.whisper_models import whisper_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    narration = parser.parse_args().data.resolve() / "speech/perspective-video.mp4"
    # Converted beforehand and linked into the benchmark's own cache, since converting takes more memory than listening.
    models = whisper_folder().parent
    with tempfile.TemporaryDirectory() as name:
        bench, runs = Bench([], "cpu", Path(name)), {}
        (bench.folder / "cache").mkdir()
        (bench.folder / "cache" / models.name).symlink_to(models)
        for command in (
            ["-i", narration, "-ar", "16000", "-ac", "1", "-af", "apad=whole_dur=600", "10.wav"],
            ["-stream_loop", "5", "-i", "10.wav", "-c", "copy", "60.wav"],
        ):
            subprocess.run(["ffmpeg", "-v", "error", *command], cwd=name, check=True)
        for minutes in (10, 60):
            sound, workspace = bench.folder / f"{minutes}.wav", bench.new_folder()
            runs[minutes] = bench.run("pipeline", "transcript", sound, "--workspace", workspace, "--json")
    rows = []
    for minutes, run in runs.items():
        ratio, last = run.peak_megabytes / runs[10].peak_megabytes, json.loads(run.output)["cues"][-1]
        rows.append([f"{minutes}", f"{run.peak_megabytes:.0f}", f"{ratio:.2f}", f"{last['end_seconds']:.1f}"])
    print_table(["minutes", "peak MB", "ratio", "last word ends at"], rows)


if __name__ == "__main__":
    main()
