"""C3D extraction, with random weights in mmaction2's layout: the time doesn't depend on their values."""

from benchmarks.bench import Bench
from benchmarks.extraction import compare


def run(bench: Bench) -> None:
    from tests.support.weights import make_c3d_weights

    compare(bench, "c3d", make_c3d_weights(bench.folder / "c3d.pth"))
