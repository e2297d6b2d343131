"""What an export carries beside a video's rows, so that importing it loses nothing. Other programs ignore it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from extractors.recipe import Recipe
from workflows.features.store import Shots

# Of arrays in an .npz file, and of attributes in HDF5.
PREFIX = "pipeline_"


@dataclass(frozen=True)
class Extras:
    recipe: Recipe | None = None
    spans_seconds: np.ndarray | None = None
    shots: Shots | None = None
    # The version of the detector that found the shots.
    shot_detector: str = ""

    def arrays(self) -> dict[str, np.ndarray]:
        about = {"recipe": self.recipe and self.recipe.model_dump(mode="json"), "shot_detector": self.shot_detector}
        arrays = {"about": np.frombuffer(json.dumps(about).encode(), np.uint8), "spans_seconds": self.spans_seconds}
        arrays |= {f"shot_{name}": array for name, array in (vars(self.shots) if self.shots else {}).items()}
        return {PREFIX + name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def of(cls, members: Mapping[str, Any], rows: Any) -> "Extras":
        """Nothing, if there are none or the rows have been reshaped since."""
        names = [name for name in map(str, members) if name.startswith(PREFIX)]
        own = {name.removeprefix(PREFIX): np.asarray(members[name]) for name in names}
        if "spans_seconds" not in own or own["spans_seconds"].shape != (len(rows), 2):
            return cls()
        about = json.loads(own["about"].tobytes())
        recipe = Recipe.model_validate(about["recipe"]) if about["recipe"] else None
        if recipe and recipe.dimension != rows.shape[-1]:
            return cls(spans_seconds=own["spans_seconds"])
        return cls(recipe, own["spans_seconds"], shots_in(own), about["shot_detector"])


def shots_in(arrays: Mapping[str, np.ndarray]) -> Shots | None:
    return Shots(*(arrays[f"shot_{field.name}"] for field in fields(Shots))) if "shot_rows" in arrays else None
