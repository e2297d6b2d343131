"""Times the product beside the plain recipe, and prints Markdown tables.

python -m benchmarks --data ../shared/data [--device cuda] [NAME ...]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import c3d, localize, memory, siglip2
from benchmarks.bench import Bench
from extractors.devices import resolve_device

_BENCHMARKS = {
    "c3d": c3d.run,
    "siglip2": siglip2.run,
    "localize": localize.run,
    "memory": memory.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(_BENCHMARKS)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="a folder with MP4 files in footage/")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(_BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(_BENCHMARKS)}")
    footage = sorted((arguments.data / "footage").resolve().glob("*.mp4"))
    if not footage:
        parser.error(f"{arguments.data / 'footage'} has no MP4 files")

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(footage, resolve_device(arguments.device), Path(folder))
        for name in arguments.names or _BENCHMARKS:
            _BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
