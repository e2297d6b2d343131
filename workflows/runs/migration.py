"""Brings a checkpoint or a resume state of format 1 to today's form when it is opened. The file stays as it is."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from grounding.zero_shot.constants import DEFAULT

REMOVED_SETTINGS = ("alignment_weight", "augment", "feature_dropout", "similarity_curve")
# The other two acted only in training. A run with one of these answers through retired_models.py.
CHANGED_THE_MODEL = ("alignment_weight", "similarity_curve")
# The settings that format 1 lacks, with the values that its runs behave by.
_AS_IN_FORMAT_1: dict[str, dict[str, Any]] = {
    "msat": {"noise": 0.0, "vote": 0.5},
    "ablr": {"noise": 0.0, "vote": 0.5, "start_at_attention": False},
}

# In format 1, MSAT and ABLR held the parts that now wrap them. The first pattern that matches a name applies.
_MOVED_WEIGHTS = {
    r"^(posterior|alignment)\.": r"\1.",
    r"^votes\.": "adapter.",
    r"^embeddings\.cue_projection\.": "network.embeddings.video_projection.of_cues.",
    r"^(embeddings\.video_projection|projection)\.": r"network.\1.of_clips.",
    r"^": "network.",
}


def migrate_metadata(stored: Mapping[str, Any]) -> dict[str, Any]:
    stored = {**stored, "settings": _AS_IN_FORMAT_1.get(stored["settings"]["model"], {}) | stored["settings"]}
    if not _is_format_1(stored):
        return dict(stored)
    settings = dict(stored["settings"])
    # Every model had `augment`. A plug-in model may have a setting of its own under one of the other names.
    is_ours = settings["model"] in ("msat", "ablr")
    removed = {key: settings.pop(key, None) for key in (REMOVED_SETTINGS if is_ours else ["augment"])}
    if is_ours:
        settings.setdefault("span_posterior", False)
    return {**stored, "settings": settings, "removed_settings": {key: value for key, value in removed.items() if value}}


def migrate_weights(weights: Mapping[str, np.ndarray], stored: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """`stored` is the metadata as the file has it."""
    settings = stored["settings"]
    if not _is_format_1(stored):
        return dict(weights)
    if settings["model"] == "guided":
        # The first release stored no constants, and had not fitted any.
        return {"_extra_state": np.frombuffer(DEFAULT.unfitted().to_json().encode(), np.uint8).copy(), **weights}
    if settings["model"] in ("msat", "ablr") and (settings.get("span_posterior") or settings["alignment_weight"]):
        return {_moved(name): array for name, array in weights.items()}
    return dict(weights)


def migrate_resume_state(state: Mapping[str, np.ndarray], stored: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The optimizer's part needs no change: it goes by the parameters' order, which is still the same."""
    sections: dict[str, dict[str, np.ndarray]] = {}
    for key, array in state.items():
        section, _, name = key.partition("/")
        sections.setdefault(section, {})[name] = array
    return {
        f"{section}/{name}": array
        for section, arrays in sections.items()
        for name, array in (arrays if section == "optimizer" else migrate_weights(arrays, stored)).items()
    }


def _is_format_1(stored: Mapping[str, Any]) -> bool:
    return "removed_settings" not in stored


def _moved(name: str) -> str:
    return next(re.sub(old, new, name) for old, new in _MOVED_WEIGHTS.items() if re.match(old, name))
