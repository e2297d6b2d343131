"""Checks that a GPU reproduces the CPU's result on a small batch before it is used. The outcome is cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from extractors import devices
from extractors.backbones.base import Compute, frame_size
from extractors.errors import ExtractorError
from extractors.recipe import Recipe
from extractors.storage.atomic import process_has_ended, this_process
from extractors.storage.downloads import cache_folder, read_note, write_note

Model = TypeVar("Model")

# The largest distance of a row from the CPU's, relative to its length. Rounding SigLIP 2's matrix products to float16
# gives 0.003, and two different sample frames are 0.09 or more apart.
_TOLERANCE = 0.03
_WINDOWS = 4


class DeviceCheck(Generic[Model]):
    """`load` makes a model for a device, and `sample` runs the small batch through it. `key` identifies the model."""

    def __init__(
        self, title: str, key: str, load: Callable[[Compute], Model], sample: Callable[[Model], np.ndarray]
    ) -> None:
        self.warnings: list[str] = []
        self._title, self._key, self._load, self._sample = title, key, load, sample
        self._expected = cache(lambda: sample(load(Compute("cpu", full_precision=True))))

    def load(self, compute: Compute, has_half_precision: bool = True) -> Model:
        """The model in the first of these that passes: half precision on CUDA, float32 on the device, the CPU."""
        device = devices.resolve_device(compute.device)
        attempts = [replace(compute, device=device, full_precision=True)] if device != "cpu" else []
        if device.startswith("cuda") and has_half_precision:
            attempts.insert(0, replace(compute, device=device))
        for attempt in attempts:
            precision = "float32" if attempt.full_precision else "float16"
            outcome = self._try(attempt, precision)
            if not isinstance(outcome, str):
                return outcome
            instead = "the CPU" if attempt.full_precision else "float32"
            self.warnings.append(f"Using {instead} for {self._title}: on {device} in {precision}, {outcome}")
        return self._load(replace(compute, device="cpu"))

    def _try(self, compute: Compute, precision: str) -> Model | str:
        """The model, or why it can't be used."""
        about = {"device": devices.describe_device(compute.device), "model": self._key, "precision": precision}
        path = cache_folder() / "device-checks" / f"{hashlib.sha256(repr(about).encode()).hexdigest()[:16]}.json"
        record = read_note(path)
        if process_has_ended(record.get("running_in", "")):
            record["fault"] = "the program crashed or was killed during the check"
        if record.get("fault"):
            return f"{record['fault']}. To check again, delete {path}."
        try:
            if record.get("fault") == "":
                return self._load(compute)
            model, rows = self._run(compute, path, about)
        except Exception as error:
            if isinstance(error, ExtractorError) or devices.is_out_of_memory(error):
                raise
            # Not remembered, since a busy or suspended GPU fails in the same way.
            cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            return f"it failed with: {cause}.{devices.fallback_advice(compute.device)}"
        fault = _fault(rows, self._expected())
        write_note(path, about | {"fault": fault})
        return f"{fault}. To check again, delete {path}." if fault else model

    def _run(self, compute: Compute, path: Path, about: dict[str, str]) -> tuple[Model, np.ndarray]:
        # A driver's fault can end the process with no exception. The next run then finds this note.
        write_note(path, about | {"running_in": this_process()})
        try:
            model = self._load(compute)
            return model, self._sample(model)
        finally:
            with suppress(OSError):
                path.unlink()


def sample_windows(recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """Frames of coloured blocks with some grain, and the indexes of a few windows over them."""
    height, width = frame_size(recipe)
    length, random = recipe.sampling.frames_per_window, np.random.default_rng(0)
    blocks = random.integers(0, 224, (length + _WINDOWS - 1, 8, 8, 3), np.uint8)
    frames = blocks[:, np.arange(height) * 8 // height][:, :, np.arange(width) * 8 // width]
    frames = np.ascontiguousarray(frames + random.integers(0, 32, frames.shape, np.uint8))
    return frames, np.arange(length) + np.arange(_WINDOWS)[:, None]


def _fault(rows: np.ndarray, expected: np.ndarray) -> str:
    """How the rows differ from the CPU's; empty if they agree."""
    if rows.shape != expected.shape or not np.isfinite(rows).all():
        return "its results are not valid numbers"
    error = (np.linalg.norm(rows - expected, axis=1) / np.linalg.norm(expected, axis=1).clip(1e-12)).max()
    return f"its results differ from the CPU's by {error:.0%}" if error > _TOLERANCE else ""
