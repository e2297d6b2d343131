"""Which device computes. torch is imported only when the answer depends on it."""

import os
import platform
import re
import sys
from pathlib import Path

from extractors.errors import ExtractorError

# The nodes through which NVIDIA's driver, WSL and ROCm reach a GPU.
_LINUX_GPU_NODES = (Path("/dev/nvidiactl"), Path("/dev/dxg"), Path("/dev/kfd"))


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
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _has_mps() -> bool:
    if sys.platform != "darwin" or platform.machine() != "arm64":
        return False
    import torch

    return torch.backends.mps.is_available()
