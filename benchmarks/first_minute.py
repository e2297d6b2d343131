"""The very first answer on a 10 s clip, with the weights downloaded and an empty cache, beside the next clip's."""

import statistics
import subprocess

from benchmarks.bench import Bench, print_table
from extractors.prefetch import fetcher

_TURNS = 4


def run(bench: Bench) -> None:
    for name in ("siglip2", "whisper", "sentence-encoder"):
        fetcher(name)()
    sources = {"silent": bench.footage[0], "with speech": bench.data / "speech/perspective-video.mp4"}
    table = []
    for kind, source in sources.items():
        clips = [bench.folder / f"{kind} {start}.mp4" for start in (0, 5)]
        for start, clip in zip((0, 5), clips, strict=True):
            cut = ["-ss", str(start), "-t", "10", *(["-an"] if kind == "silent" else [])]
            subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-i", source, *cut, clip], check=True)
        for flags in ([], ["--fast"]):
            seconds = []
            for turn in range(_TURNS):
                cache = {"PIPELINE_CACHE": str(bench.new_folder())}
                options = [*flags, "--workspace", bench.new_folder(), "--device", bench.device]
                # Each clip is first in turn, since one may be more work.
                runs = [
                    bench.run("pipeline", "localize", clip, "a person talks", *options, environment=cache)
                    for clip in clips[:: (-1) ** turn]
                ]
                seconds.append([run.seconds for run in runs])
            first, following = map(statistics.median, zip(*seconds, strict=True))
            name = " ".join([kind, *flags])
            table.append([name, f"{first:.1f} s", f"{following:.1f} s", f"{first / following:.2f}"])
    print_table([f"Whole process, median of {_TURNS}", "First clip", "Next clip", "Ratio"], table)
