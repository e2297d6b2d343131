"""Running a network over windows: side by side on the CPU's cores, or in batches on a GPU."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn

from extractors.backbones.base import Backbone, Compute, frame_size
from extractors.backbones.cpu_runner import MOST_DECODERS, ThreadedBackbone
from extractors.devices import FREE_THE_GPU, is_out_of_memory, resolve_device, usable_cores
from extractors.errors import ExtractorError
from extractors.recipe import Recipe

# Normalised float clips (B, 3, T, H, W), laid out channels-last, to rows (B, D).
Network = Callable[[Tensor], Tensor]

_LARGEST_GPU_BATCH_FRAMES = 1024
_MPS_BATCH_FRAMES = 64


def run_module(recipe: Recipe, module: nn.Module, compute: Compute) -> Backbone:
    """An ordinary torch module as a backbone: float32 on the CPU, half precision on a GPU."""
    device = resolve_device(compute.device)
    module.eval().requires_grad_(False)
    if device == "cpu":
        return CpuBackbone(recipe, module, "float32", "torch", compute.threads)
    for parameter in module.parameters():
        if parameter.ndim == 5 and device != "mps":
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last_3d)
    return BatchedBackbone(recipe, module.to(device), device, compute.threads, compute.full_precision)


class _Normalise:
    """uint8 RGB windows (B, T, H, W, 3) to a network's input."""

    def __init__(self, recipe: Recipe, device: str) -> None:
        self._reverse = recipe.channel_order == "bgr"
        self._mean = torch.tensor(recipe.mean, device=device)
        self._std = torch.tensor(recipe.std, device=device)

    def __call__(self, windows: Tensor) -> Tensor:
        windows = windows.flip(-1) if self._reverse else windows
        return windows.float().sub_(self._mean).div_(self._std).permute(0, 4, 1, 2, 3)


class CpuBackbone(ThreadedBackbone):
    """A torch network, with one window on each core."""

    def __init__(self, recipe: Recipe, network: Network, precision: str, runtime: str, threads: int | None) -> None:
        threads = threads or min(torch.get_num_threads(), usable_cores())
        super().__init__(recipe, self._run_network, precision, runtime, threads)
        self._network = network
        self._normalise = _Normalise(recipe, "cpu")
        _make_serial(self._pool, threads)

    def _run_network(self, window: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self._network(self._normalise(torch.from_numpy(window)[None]))[0].float().numpy()


def _make_serial(pool: ThreadPoolExecutor, threads: int) -> None:
    """In the pool's threads, torch starts no threads of its own. The rest of the process keeps its setting."""
    outside = torch.get_num_threads()
    everyone_started = threading.Barrier(threads)
    one_at_a_time = threading.Lock()

    def become_serial() -> None:
        with one_at_a_time:
            torch.get_num_threads()  # A thread's first call takes over the process's setting, so get it done.
            torch.set_num_threads(1)
        everyone_started.wait()

    for started in [pool.submit(become_serial) for _ in range(threads)]:
        started.result()
    torch.set_num_threads(outside)


class BatchedBackbone(Backbone):
    """Batches on a GPU. Frames travel as uint8, each once, while the batch before them is computed."""

    def __init__(
        self, recipe: Recipe, network: Network, device: str, threads: int | None = None, full_precision: bool = False
    ) -> None:
        self._device = torch.device(device)
        self._is_cuda = self._device.type == "cuda"
        self._half = self._is_cuda and not full_precision
        super().__init__(
            recipe,
            {"device": device, "precision": "float16" if self._half else "float32", "runtime": "torch"},
            batch_size=max(1, _MPS_BATCH_FRAMES // recipe.sampling.frames_per_window),
            decoders=max(1, min((threads or usable_cores()) - 1, MOST_DECODERS)),
        )
        self._network = network
        self._normalise = _Normalise(recipe, device)
        if self._is_cuda:
            self._copies = torch.cuda.Stream(self._device)
            self.batch_size = self._batch_that_fits()

    def start(self, frames: np.ndarray, indexes: np.ndarray) -> Callable[[], np.ndarray]:
        rows = self._launch_in_parts(frames, indexes, half=self._half)
        arrived = torch.cuda.current_stream(self._device).record_event() if self._is_cuda else None

        def wait() -> np.ndarray:
            if arrived is not None:
                arrived.synchronize()
            result = torch.cat(rows)
            if self._half and not result.isfinite().all():
                # float16 ends at 65,504, which a network without normalisation layers can pass.
                parts = self._launch_in_parts(frames, indexes, half=False)
                torch.cuda.synchronize(self._device)
                result = torch.cat(parts)
            return result.numpy()

        return wait

    def _launch_in_parts(self, frames: np.ndarray, indexes: np.ndarray, half: bool) -> list[Tensor]:
        parts = []
        while len(indexes):
            part = indexes[: self.batch_size]
            try:
                parts.append(self._launch(frames, part, half))
                indexes = indexes[len(part) :]
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(part) == 1:
                    raise ExtractorError(
                        f"{self._device} has too little free memory for one window of {self.recipe.backbone}.",
                        FREE_THE_GPU,
                    ) from error
                self.batch_size = len(part) // 2
        return parts

    def _launch(self, frames: np.ndarray, indexes: np.ndarray, half: bool) -> Tensor:
        """Rows in host memory. On CUDA they are there once the stream has come this far."""
        first, last = indexes.min(), indexes.max()
        with torch.inference_mode(), torch.autocast("cuda", torch.float16, enabled=half):
            windows = self._to_device(frames[first : last + 1])[self._to_device((indexes - first).astype(np.int64))]
            return self._network(self._normalise(windows)).float().to("cpu", non_blocking=self._is_cuda)

    def _to_device(self, array: np.ndarray) -> Tensor:
        host = torch.from_numpy(np.require(array, requirements=("C", "W")))
        if not self._is_cuda:
            return host.to(self._device)
        computing = torch.cuda.current_stream(self._device)
        with torch.cuda.stream(self._copies):
            tensor = host.pin_memory().to(self._device, non_blocking=True)
        computing.wait_stream(self._copies)
        tensor.record_stream(computing)
        return tensor

    def _batch_that_fits(self) -> int:
        """Measures what one window takes, and fills half of the free memory."""
        length, (height, width) = self.recipe.sampling.frames_per_window, frame_size(self.recipe)
        torch.cuda.reset_peak_memory_stats(self._device)
        before = torch.cuda.memory_allocated(self._device)
        self.encode(np.zeros((1, height, width, 3), np.uint8), np.zeros((1, length), np.int64))
        window_bytes = max(1, torch.cuda.max_memory_allocated(self._device) - before)
        free_bytes, _ = torch.cuda.mem_get_info(self._device)
        return max(1, min(free_bytes // 2 // window_bytes, _LARGEST_GPU_BATCH_FRAMES // length))
