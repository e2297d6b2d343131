"""From the keywords of `Workspace`'s methods to what the stages take."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypedDict

from extractors.devices import resolve_device
from workflows.features.joining import JOINER
from workflows.options import SearchOptions
from workflows.workspace.context import ComputeOptions
from workflows.workspace.errors import InputError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Names = str | Iterable[str] | None


class ComputeKeywords(TypedDict, total=False):
    """The keywords with which one call departs from the workspace's."""

    device: str
    fast: bool
    weights: PathLike | None


def search_options(keywords: Mapping[str, Any]) -> tuple[SearchOptions, dict[str, Any]]:
    """The search options among the keywords, and the other keywords."""
    names = {option.name for option in fields(SearchOptions)}
    given = {name: value for name, value in keywords.items() if name in names}
    given |= {"run": as_text(given.get("run")), "features": joined(given.get("features"))}
    for name in ("by", "folder", "exclude", "name"):
        own = () if given.get(name) is None else given[name]
        given[name] = [*map(str, [own] if isinstance(own, str | os.PathLike) else own)] or None
    given |= {name: str(given[name]) for name in ("since", "until") if given.get(name)}
    return SearchOptions(**given), {name: value for name, value in keywords.items() if name not in names}


def joined(features: Names) -> str | None:
    return features if isinstance(features, str | None) else JOINER.join(features) or None


def changed_compute(compute: ComputeOptions, changes: Mapping[str, Any]) -> ComputeOptions:
    for name in changes.keys() - {option.name for option in fields(compute)}:
        raise TypeError(f"This method takes no keyword {name!r}.")
    compute = replace(compute, **changes)
    if compute.frame_rate is not None and not 0.001 <= compute.frame_rate <= 1000:
        raise InputError(f"A frame rate is from 0.001 to 1000 frames a second, not {compute.frame_rate:g}.")
    # A Ray cluster may have GPUs that this machine lacks.
    device = compute.device if compute.device == "auto" or compute.ray_address else resolve_device(compute.device)
    return replace(compute, device=device, weights=Path(compute.weights).absolute() if compute.weights else None)


def check_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not 0 < number < math.inf:
            raise InputError(f"The {name} must be a number above 0, not {number:g}.")


def as_paths(given: Paths | None, name: str) -> list[Path]:
    paths = [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given or ()]
    if given is not None and not paths:
        raise InputError(f"`{name}` is empty. Name a path, or leave it out.")
    return paths


def as_text(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def as_path(path: PathLike | None) -> Path | None:
    return Path(path) if path else None
