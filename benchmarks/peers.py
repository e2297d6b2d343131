"""The networks beside the fastest other runtimes, on the CPU and on the same input. It needs the `peers` extra.

The sides take turns in one process, and each one's best turn counts.
"""

import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import Bench, print_table
from benchmarks.extraction import mean_cosine
from extractors.backbones import ensure_weights, load_backbone, resolve_recipe
from extractors.devices import usable_threads
from extractors.recipe import Recipe
from extractors.video import DecoderProcess

_TURNS = 4
_WINDOWS = 24


def run(bench: Bench) -> None:
    import torch
    from transformers import SiglipVisionModel

    from extractors.backbones.c3d import family, network
    from tests.support.weights import make_c3d_weights

    class ImageEncoder(torch.nn.Module):
        def __init__(self, folder: Path) -> None:
            super().__init__()
            self.model = SiglipVisionModel.from_pretrained(folder)

        def forward(self, clips: torch.Tensor) -> torch.Tensor:
            return self.model(clips[:, :, 0]).pooler_output

    siglip2 = resolve_recipe("siglip2")
    _compare_networks(bench, siglip2, None, ImageEncoder(ensure_weights(siglip2)))
    weights = make_c3d_weights(bench.folder / "c3d.pth")
    c3d = network._direct_network(family._read(weights)[1])
    _compare_networks(bench, resolve_recipe("c3d", weights=weights), weights, c3d)
    _compare_recognisers(bench.data / "speech/perspective-video.mp4")


def _compare_networks(bench: Bench, recipe: Recipe, weights: Path | None, module: Any) -> None:
    import torch

    # Static quantization is calibrated on other videos than those that it is measured on.
    windows, calibration = (
        _one_window_of_each(sorted(bench.data.glob(videos))[:_WINDOWS], recipe)
        for videos in ("splices/videos/val/*", "natural/videos/*")
    )
    clips, calibration_clips = (_normalised(own, recipe) for own in (windows, calibration))
    with torch.inference_mode():
        exact = np.concatenate([module.eval()(torch.from_numpy(clip)).numpy() for clip in clips])
    frames = windows.reshape(-1, *windows.shape[2:])
    indexes = np.arange(len(frames)).reshape(windows.shape[:2])

    sides = {}
    for fast in (False, True):
        backbone = load_backbone(recipe, weights=weights, device="cpu", fast=fast)
        name = f"{'`--fast`' if fast else 'default'}, {backbone.computed_with['precision']}"
        sides[name] = partial(backbone.encode, frames, indexes)
    with redirect_stdout(sys.stderr):  # NNCF prints its progress.
        for name, compiled in _openvino_models(module, calibration_clips, is_transformer=recipe.backbone != "c3d"):
            sides[f"OpenVINO, {name}"] = partial(_infer, compiled, clips)
    timed, mean_row = _take_turns(sides), exact.mean(axis=0)
    default_seconds = next(iter(timed.values()))[0]
    print_table(
        [recipe.backbone, "Rows a second", "Of the default", "Cosine, less the mean row"],
        [
            [
                name,
                f"{len(rows) / seconds:.1f}",
                f"{default_seconds / seconds:.2f}",
                f"{mean_cosine(rows - mean_row, exact - mean_row):.4f}",
            ]
            for name, (seconds, rows) in timed.items()
        ],
    )


def _one_window_of_each(videos: list[Path], recipe: Recipe) -> np.ndarray:
    with DecoderProcess() as decoder:
        parts = [next(decoder.decode(video, recipe.sampling, recipe.resize)) for video in videos]
    return np.stack([part.frames[part.indexes[-1]] for part in parts])


def _normalised(windows: np.ndarray, recipe: Recipe) -> list[np.ndarray]:
    """A (1, 3, T, H, W) clip for each window."""
    clips = ((windows - np.float32(recipe.mean)) / np.float32(recipe.std)).transpose(0, 4, 1, 2, 3)
    return [np.ascontiguousarray(clip[None]) for clip in clips]


def _openvino_models(module: Any, calibration: list[np.ndarray], is_transformer: bool) -> Iterator[tuple[str, Any]]:
    sys.modules["openvino_telemetry"] = None  # Or else importing the two would send a report to their makers.
    import nncf
    import openvino
    import torch

    model = openvino.convert_model(module, example_input=torch.from_numpy(calibration[0]), input=calibration[0].shape)
    core, kind = openvino.Core(), nncf.ModelType.TRANSFORMER if is_transformer else None

    def compiled(model: Any, **options: str) -> Any:
        return core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT", **options})

    yield "float32", compiled(model, INFERENCE_PRECISION_HINT="f32")
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        yield "bfloat16", compiled(model, INFERENCE_PRECISION_HINT="bf16")
    dataset = nncf.Dataset(calibration)
    yield "int8, calibrated", compiled(nncf.quantize(model, dataset, subset_size=len(calibration), model_type=kind))
    if is_transformer:
        compressed = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT8_SYM)
        options = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "128"}
        yield "int8, dynamic", compiled(compressed, **options)


def _infer(compiled: Any, clips: list[np.ndarray]) -> np.ndarray:
    import openvino

    queue, rows = openvino.AsyncInferQueue(compiled), {}
    queue.set_callback(lambda request, place: rows.update({place: request.get_output_tensor().data.copy()}))
    for place, clip in enumerate(clips):
        queue.start_async([clip], place)
    queue.wait_all()
    return np.concatenate([rows[place] for place in range(len(clips))])


def _compare_recognisers(video: Path) -> None:
    import pysubs2
    from faster_whisper import WhisperModel
    from nltk import edit_distance

    from extractors.timed_text.speech import SpeechRecogniser
    from extractors.timed_text.whisper_models import DEFAULT_MODEL, whisper_folder

    def transcribe(model: WhisperModel) -> str:
        return "".join(part.text for part in model.transcribe(str(video), word_timestamps=True, vad_filter=True)[0])

    recogniser = SpeechRecogniser(DEFAULT_MODEL, None, usable_threads())
    with DecoderProcess() as decoder:
        read = partial(recogniser.read, decoder, video, decoder.probe(video).duration_seconds, lambda _: None)
        sides = {"default": lambda: " ".join(line.text for line in read())}
        for kind in ("int8", "float32"):
            model = WhisperModel(str(whisper_folder()), device="cpu", compute_type=kind, cpu_threads=usable_threads())
            sides[f"CTranslate2 through faster-whisper, {kind}"] = partial(transcribe, model)
        timed = _take_turns(sides)
    default_seconds = timed["default"][0]
    said = _words(" ".join(cue.plaintext for cue in pysubs2.load(video.with_suffix(".vtt"))))
    print_table(
        ["Whisper base", "Time", "Speed, of the default", f"Wrong words of {len(said)}"],
        [
            [name, f"{seconds:.2f} s", f"{default_seconds / seconds:.2f}", str(edit_distance(_words(text), said))]
            for name, (seconds, text) in timed.items()
        ],
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def _take_turns(sides: Mapping[str, Callable[[], Any]]) -> dict[str, tuple[float, Any]]:
    """Each side's least seconds, and its result."""
    timed = dict.fromkeys(sides, (np.inf, None))
    for name, work in [*sides.items()] * _TURNS:
        started = time.perf_counter()
        result = work()
        timed[name] = min(time.perf_counter() - started, timed[name][0]), result
    return timed
