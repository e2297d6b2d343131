"""Times the product beside the plain recipe, and prints Markdown tables.

python -m benchmarks --data ../shared/data [--device cuda] [NAME ...]
"""

import argparse
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks import busy, c3d, first_answer, first_answer_accuracy, first_minute, localize, memory, peers, siglip2
from benchmarks.bench import Bench, describe_processor
from extractors.devices import resolve_device

_BENCHMARKS = {
    "c3d": c3d.run,
    "siglip2": siglip2.run,
    "localize": localize.run,
    "memory": memory.run,
    "first-answer": first_answer.run,
    "first-answer-accuracy": first_answer_accuracy.run,
    "first-minute": first_minute.run,
    "busy": busy.run,
    "peers": peers.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(_BENCHMARKS)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="a folder with MP4 files in footage/")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--videos", type=Path, help="a folder in which to keep the long videos that are made")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(_BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(_BENCHMARKS)}")
    footage = sorted((arguments.data / "footage").resolve().glob("*.mp4"))
    if not footage:
        parser.error(f"{arguments.data / 'footage'} has no MP4 files")

    print(describe_processor(), end="\n\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        (videos := (arguments.videos or Path(folder)).resolve()).mkdir(parents=True, exist_ok=True)
        bench = Bench(footage, resolve_device(arguments.device), Path(folder), arguments.data.resolve(), videos)
        for name in arguments.names or _BENCHMARKS:
            if name == "peers" and not (find_spec("openvino") and find_spec("nncf")):
                print('Leaving out the peers, which need an extra: pip install ".[peers]"')
                continue
            _BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
