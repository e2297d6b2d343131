"""Reading a published checkpoint as tensors only: no code in it is ever run."""

import pickle
import warnings
from pathlib import Path

import torch
from safetensors.torch import load_file

from extractors.errors import ExtractorError

_WRAPPERS = ("state_dict", "model_state", "model")
_PREFIXES = ("module.", "backbone.")


def read_state_dict(path: Path) -> dict[str, torch.Tensor]:
    """The named tensors of a torch or safetensors file, without the wrappers that training scripts add."""
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        with warnings.catch_warnings(action="ignore"):
            content = load_file(path) if is_safetensors else torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ExtractorError(
            f"{path} is not a file of plain tensors, and pickled code is never loaded. "
            "Use the published file, or save the model's state_dict() alone."
        ) from error
    except Exception as error:  # A damaged file fails in as many ways as there are parsers.
        raise ExtractorError(f"{path} is damaged, or is not a PyTorch weights file. Download it again.") from error
    for wrapper in _WRAPPERS:
        if isinstance(content, dict) and isinstance(content.get(wrapper), dict):
            content = content[wrapper]
    if not isinstance(content, dict):
        raise ExtractorError(f"{path} holds a {type(content).__name__}, not a state dict of named tensors.")
    tensors = {str(name): value for name, value in content.items() if isinstance(value, torch.Tensor)}
    for prefix in _PREFIXES:
        tensors = {name.removeprefix(prefix): value for name, value in tensors.items()}
    return tensors


def take(tensors: dict[str, torch.Tensor], name: str, shape: tuple[int, ...], path: Path, model: str) -> torch.Tensor:
    """One tensor of `model`, or an error that says how the file differs."""
    if name not in tensors:
        raise ExtractorError(f"{path} does not hold {model} weights: it has no tensor {name!r}.")
    if tensors[name].shape != shape:
        found = tuple(tensors[name].shape)
        raise ExtractorError(f"{path} does not hold {model} weights: {name!r} has shape {found}, not {shape}.")
    return tensors[name]
