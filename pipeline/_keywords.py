"""From the keywords of `Workspace`'s methods to what the stages take."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from extractors.devices import resolve_device
from extractors.errors import Option, Remedy
from workflows.answering.localizer import check_queries
from workflows.answering.selection import ModelChoice
from workflows.answering.vlm import VlmSettings
from workflows.answering.wanted import MOST_MOMENTS, Wanted
from workflows.workspace.context import Compute
from workflows.workspace.errors import InputError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Tracks = str | Iterable[str] | None


class How(TypedDict, total=False):
    """The keywords with which one call departs from the workspace's."""

    device: str
    fast: bool
    weights: PathLike | None


def model_choice(
    run: PathLike | None = None,
    zero_shot: bool = False,
    features: str | None = None,
    by: Tracks = None,
    image: bool = False,
) -> ModelChoice:
    return ModelChoice(as_text(run), zero_shot, features, frozenset([by] if isinstance(by, str) else by or ()), image)


def wanted(
    usual_top: int,
    top: int | None = None,
    all: bool = False,
    min_score: float | None = None,
    from_: float | None = None,
    to: float | None = None,
    vlm: VlmSettings | None = None,
) -> Wanted:
    count = top if top is not None else MOST_MOMENTS if all else usual_top
    within = from_ or 0.0, math.inf if to is None else to
    return Wanted(count, all, -math.inf if min_score is None else min_score, within, vlm)


def vlm_settings(url: str | None, model: str | None, frames: int | None) -> VlmSettings | None:
    if url and model:
        return VlmSettings(url, model) if frames is None else VlmSettings(url, model, frames=frames)
    if url or model or frames is not None:
        remedy = Remedy("Give both {} and {}.", Option("vlm", "URL"), Option("vlm_model", "NAME"))
        raise InputError("A large model needs its server's address and its name.", remedy)
    return None


def queries_of(query: str | Iterable[str] | None, image: PathLike | None, vlm: VlmSettings | None) -> list[str]:
    """The sentences in their clean form, or the picture's path."""
    if image is None and query is not None:
        return check_queries([query] if isinstance(query, str) else query)
    if image is None or query is not None:
        raise InputError(
            "There is one thing to look for.", Remedy("Give either a sentence or {}.", Option("image", "FILE"))
        )
    if vlm:
        raise InputError("A large model is asked about a sentence.", Remedy("Leave out {}.", Option("vlm")))
    if not Path(image).is_file():
        raise InputError(f"There is no image file {image}.")
    return [os.fspath(image)]


def changed_compute(compute: Compute, changes: Mapping[str, Any]) -> Compute:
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
