"""The rule's constants, as data. `pipeline calibrate` fits the last three groups."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from typing import Any

from grounding.errors import GroundingError

FORMAT_VERSION = 2

Values = Mapping[str, float]

_UNFITTED = {"prior": 1.0, "variety": 1.4, "cuts": 1.0}
# For a weight of version 1: what it was shipped as, the weight that takes its place, and what it counts for there.
_VERSION_1 = {
    ("as_scene", "prior"): (0.939, "prior", 1),
    ("as_scene", "evidence"): (0.768, "evidence", 3.6),
    ("as_scene", "motion"): (0.552, "motion", 1),
    ("as_stretch", "prior"): (0.968, "prior", 1),
    ("as_stretch", "evidence"): (0.833, "evidence", 0.29),
    ("as_stretch", "motion"): (0.637, "motion", 1),
    ("as_stretch", "mean_cosine"): (0.593, "mean_cosine", 1),
    ("as_stretch", "length"): (-0.365, "length", 1),
    ("as_stretch", "length*length"): (0.497, "length", 1),
    ("as_stretch", "share"): (0.287, "length", 1),
}


@dataclass(frozen=True)
class Constants:
    # The settings of similarity.py, scenes.py and posterior.py.
    similarity: Values
    scenes: Values
    spans: Values
    # For each of a span's two explanations, the weights of the terms that it uses.
    as_scene: Values
    as_stretch: Values
    relevance: Values

    @classmethod
    def from_json(cls, text: str | bytes) -> "Constants":
        try:
            groups: dict[str, Any] = json.loads(text)
            if (version := groups.pop("format_version")) > FORMAT_VERSION:
                raise GroundingError(f"The zero-shot constants are of format {version}, which needs a later release.")
            if not all(math.isfinite(value) for group in groups.values() for value in group.values()):
                raise ValueError("a value is not finite")
            return _from_version_1(groups) if version == 1 else cls(**groups)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise GroundingError(f"The zero-shot constants are damaged: {error}.") from error

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"

    def unfitted(self) -> "Constants":
        """With weights that were set by hand, of which most are 0."""
        as_scene, as_stretch = (
            {name: {**_UNFITTED, "evidence": evidence}.get(name, 0.0) for name in weights}
            for weights, evidence in ((self.as_scene, 3.6), (self.as_stretch, 0.29))
        )
        return replace(self, as_scene=as_scene, as_stretch=as_stretch)


def _from_version_1(groups: Mapping[str, Values]) -> Constants:
    """Today's constants, moved as far as calibration had moved version 1's. Its scores meant something else."""
    moved = {"as_scene": dict(DEFAULT.as_scene), "as_stretch": dict(DEFAULT.as_stretch)}
    for (group, old), (shipped, new, factor) in _VERSION_1.items():
        moved[group][new] += factor * (groups[group].get(old, shipped) - shipped)
    return replace(DEFAULT, **moved)


DEFAULT = Constants.from_json(files(__package__).joinpath("constants.json").read_bytes())
