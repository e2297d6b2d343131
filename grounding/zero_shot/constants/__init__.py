"""The rule's constants, as data. `1.json` was set on spliced clips, and `2.json` is fitted to real footage too."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.resources import files
from typing import Any

from grounding.errors import GroundingError

FORMAT_VERSION = 1

Values = Mapping[str, float]


@dataclass(frozen=True)
class Constants:
    # The settings of similarity.py, scenes.py, posterior.py and decision.py.
    similarity: Values
    scenes: Values
    spans: Values
    decision: Values
    # The weights of named terms, which are fitted. A term that is not named counts for nothing, so constants keep their
    # answers when the rule gains terms.
    as_scene: Values
    as_stretch: Values
    right: Values
    present: Values
    found: Values

    @classmethod
    def from_json(cls, text: str | bytes) -> "Constants":
        try:
            groups: dict[str, Any] = json.loads(text)
            if (version := groups.pop("format_version")) > FORMAT_VERSION:
                raise GroundingError(f"The zero-shot constants are of format {version}, which needs a later release.")
            if not all(math.isfinite(value) for group in groups.values() for value in group.values()):
                raise ValueError("a value is not finite")
            return cls(**groups)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise GroundingError(f"The zero-shot constants are damaged: {error}.") from error

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"


def _shipped(version: int) -> Constants:
    return Constants.from_json(files(__package__).joinpath(f"{version}.json").read_bytes())


FIRST = _shipped(1)
"""Those of every `guided` checkpoint that stores none. They never change."""
DEFAULT = _shipped(2)
