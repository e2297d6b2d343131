"""Which device computes. torch is imported only when the answer depends on it."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from extractors.errors import ExtractorError, Option, Remedy

_USE_CPU = Remedy("Use {}.", Option("device", "cpu"))
FREE_THE_GPU = Remedy("Close other programs that use the GPU, or use {}.", Option("device", "cpu"))
# The nodes through which NVIDIA's driver, WSL and ROCm reach a GPU.
_LINUX_GPU_NODES = (Path("/dev/nvidiactl"), Path("/dev/dxg"), Path("/dev/kfd"))

# Older versions of torch lack 3-D pooling on Apple GPUs, and this lets them do it on the CPU. torch reads it only while
# it is imported. If that has happened, the device check finds what is missing, and moves the whole network to the CPU.
_MPS_FALLBACK = "PYTORCH_ENABLE_MPS_FALLBACK"
_MPS_FALLBACK_CAME_LATE = "torch" in sys.modules and _MPS_FALLBACK not in os.environ
if sys.platform == "darwin":
    os.environ.setdefault(_MPS_FALLBACK, "1")


def resolve_device(name: str = "auto") -> str:
    """`name` as torch spells it, once it is known to exist. "auto" takes CUDA, then MPS, then the CPU."""
    name = name.strip().lower()
    if name == "auto":
        return "cuda" if gpu_count() else "mps" if _has_mps() else "cpu"
    if name == "cpu":
        return name
    if name == "mps":
        if not _has_mps():
            raise ExtractorError("Device 'mps' needs an Apple GPU, and torch finds none.", _USE_CPU)
        return name
    cuda = re.fullmatch(r"cuda(?::([0-9]+))?", name)
    if not cuda:
        raise ExtractorError(f"Unknown device {name!r}. Choose from auto, cpu, cuda, cuda:N and mps.")
    count = gpu_count()
    if not count:
        raise ExtractorError(f"Device {name!r} needs a CUDA GPU, and torch finds none that it is built for.", _USE_CPU)
    if int(cuda[1] or 0) >= count:
        raise ExtractorError(f"There is no device {name!r}: the last GPU is cuda:{count - 1}.")
    return f"cuda:{int(cuda[1])}" if cuda[1] else name


def describe_device(device: str) -> str:
    """The GPU's model, and the software on which its results depend."""
    import torch

    if device == "mps":
        chip = subprocess.run(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], capture_output=True, text=True)
        fallback = not _MPS_FALLBACK_CAME_LATE and os.environ.get(_MPS_FALLBACK) == "1"
        return f"{chip.stdout.strip()}, macOS {platform.mac_ver()[0]}, torch {torch.__version__}, fallback {fallback}"
    return f"{torch.cuda.get_device_name(device)}, CUDA {torch.version.cuda}, torch {torch.__version__}"


def fallback_advice(device: str) -> str:
    """A sentence to add to a failure on `device`, if the order of imports may be its cause."""
    if device == "mps" and _MPS_FALLBACK_CAME_LATE:
        return f" Setting {_MPS_FALLBACK}=1 before torch is imported may help."
    return ""


def gpu_count() -> int:
    """How many CUDA GPUs this process may use."""
    if sys.platform == "darwin" or (sys.platform == "linux" and not any(node.exists() for node in _LINUX_GPU_NODES)):
        return 0
    import torch

    if not torch.cuda.is_available():
        return 0
    # That is true also of a GPU that this build of torch has no code for. Each rank of torchrun tries its own.
    try:
        torch.ones(1, device=f"cuda:{int(os.environ.get('LOCAL_RANK', '0')) % torch.cuda.device_count()}").item()
    except RuntimeError as error:
        if "no kernel image" in str(error):
            return 0
    return torch.cuda.device_count()


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import joblib

    return joblib.cpu_count()


def usable_threads() -> int:
    """As many as there are usable cores, unless OMP_NUM_THREADS says otherwise."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return (int(limit) if limit.isdecimal() else 0) or usable_cores()


def is_out_of_memory(error: Exception) -> bool:
    # MPS, cuDNN and cuBLAS have no exception of their own for it.
    return any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))


def _has_mps() -> bool:
    if sys.platform != "darwin" or platform.machine() != "arm64":
        return False
    import torch

    return torch.backends.mps.is_available()
