"""The hand-written speed-ups of the backbones, each beside what would replace it: `python -m benchmarks.kernels`.

Times are the process's CPU time on one thread, so other work on the machine hardly changes them.
"""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.bench import print_table
from extractors.backbones import load_backbone, load_text_encoder, resolve_recipe
from extractors.backbones.device_check import sample_windows
from extractors.backbones.image_text.model_folder import ModelFolder
from extractors.recipe import Recipe

_SENTENCES = [f"a person opens door number {number}" for number in range(40)]


def _seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _per_window(recipe: Recipe, weights: Path | None = None, fast: bool = False) -> float:
    backbone = load_backbone(recipe, weights=weights, device="cpu", fast=fast, threads=1)
    frames, windows = sample_windows(recipe)
    return min(_seconds(partial(backbone.encode, frames, window[None])) for window in windows)


def _with_library_reader() -> None:
    from safetensors import safe_open

    class LibraryReader:
        def __init__(self, paths: list[Path]) -> None:
            self._file = safe_open(paths[0], "numpy")

        def read(self, name: str, rows: np.ndarray | None = None) -> np.ndarray:
            if rows is None:
                return self._file.get_tensor(name)
            table = self._file.get_slice(name)
            return np.concatenate([table[row : row + 1] for row in rows.ravel().tolist()]).reshape(*rows.shape, -1)

    patch("extractors.backbones.image_text.siglip_text.TensorFiles", LibraryReader).start()


def _encode_one_query(reader: str) -> None:
    """Prints the CPU seconds and the peak memory (in MB on Linux) of this process."""
    if reader == "library":
        _with_library_reader()
    tower = load_text_encoder(resolve_recipe("siglip2"), device="cpu")
    print(_seconds(lambda: tower.encode(_SENTENCES[:1])), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)


def main() -> None:
    # These come first, since a child process inherits its parent's peak memory.
    command = [sys.executable, "-m", "benchmarks.kernels"]
    plain, ours = (subprocess.check_output([*command, reader]).split() for reader in ("library", "mapped"))
    figures = [("Mapped reader, peak MB for a query", float(plain[1]), float(ours[1]))]

    import torch

    from extractors.backbones.image_text import siglip_encoders
    from extractors.backbones.kernels import best_precision
    from tests.support.weights import make_c3d_weights

    torch.set_num_threads(1)
    with TemporaryDirectory() as folder, patch.dict("os.environ", PIPELINE_CACHE=folder):
        weights = make_c3d_weights(Path(folder, "c3d.pth"))
        c3d = partial(_per_window, resolve_recipe("c3d", weights=weights), weights)
        with patch("extractors.backbones.c3d.network.best_precision", return_value="float32"):
            in_float32 = 1000 * c3d()
        figures.append(("C3D in int8, ms a window", in_float32, 1000 * c3d(fast=True)))
        if best_precision() == "bfloat16":
            figures.append(("C3D partly in bfloat16", in_float32, 1000 * c3d()))
    siglip2 = resolve_recipe("siglip2")
    default = 1000 * _per_window(siglip2)
    if best_precision() == "bfloat16":
        with patch.object(siglip_encoders, "_attend", torch.nn.functional.scaled_dot_product_attention):
            fused = 1000 * _per_window(siglip2)
        figures.append(("SigLIP's attention as two products, ms a frame", fused, default))
    with patch.object(ModelFolder, "is_standard_siglip", return_value=False):
        stock = 1000 * _per_window(siglip2)
    figures.append(("SigLIP image encoder, ms a frame", stock, default))
    figures.append(("The same in int8", stock, 1000 * _per_window(siglip2, fast=True)))

    def encode_sentences() -> None:
        load_text_encoder(siglip2, device="cpu").encode(_SENTENCES)

    with patch.object(ModelFolder, "is_standard_siglip", return_value=False):
        stock = _seconds(encode_sentences)
    figures.append(("SigLIP text encoder, s to load and encode 40 queries", stock, _seconds(encode_sentences)))
    rows = [[name, f"{plain:.4g}", f"{ours:.4g}", f"{plain / ours:.1f}x"] for name, plain, ours in figures]
    print_table(["Code", "Without", "With", "Gain"], rows)


if __name__ == "__main__":
    _encode_one_query(sys.argv[1]) if sys.argv[1:] else main()
