"""Which device computes. torch is imported only when the answer depends on it."""

import os
import platform
import re
import sys
from pathlib import Path

from extractors.errors import ExtractorError

# The nodes through which NVIDIA's driver, WSL and ROCm reach a GPU.
_LINUX_GPU_NODES = (Path("/dev/nvidiactl"), Path("/dev/dxg"), Path("/dev/kfd"))

if sys.platform == "darwin":
    # Older versions of torch lack 3-D pooling on Apple GPUs. torch reads this when it is imported.
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")


def resolve_device(name: str = "auto") -> str:
    """`name` as torch spells it, once it is known to exist. "auto" takes CUDA, then MPS, then the CPU."""
    name = name.strip().lower()
    if name == "auto":
        return "cuda" if gpu_count() else "mps" if _has_mps() else "cpu"
    if name == "cpu":
        return name
    if name == "mps":
        if not _has_mps():
            raise ExtractorError("Device 'mps' needs an Apple GPU, and torch finds none. Use --device cpu.")
        return name
    cuda = re.fullmatch(r"cuda(?::([0-9]+))?", name)
    if not cuda:
        raise ExtractorError(f"Unknown device {name!r}. Choose from auto, cpu, cuda, cuda:N and mps.")
    count = gpu_count()
    if not count:
        raise ExtractorError(f"Device {name!r} needs a CUDA GPU, and torch finds none. Use --device cpu.")
    if int(cuda[1] or 0) >= count:
        raise ExtractorError(f"There is no device {name!r}: the last GPU is cuda:{count - 1}.")
    return f"cuda:{int(cuda[1])}" if cuda[1] else name


def gpu_count() -> int:
    """How many CUDA GPUs this process may use."""
    if sys.platform == "darwin" or (sys.platform == "linux" and not any(node.exists() for node in _LINUX_GPU_NODES)):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import joblib

    return joblib.cpu_count()


def is_out_of_memory(error: RuntimeError) -> bool:
    # MPS, cuDNN and cuBLAS have no exception of their own for it.
    return any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))


def _has_mps() -> bool:
    if sys.platform != "darwin" or platform.machine() != "arm64":
        return False
    import torch

    return torch.backends.mps.is_available()
