"""A named run that began with an earlier version of a small preset keeps that version."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from extractors.errors import DamagedFileError
from workflows.runs.checkpoints import CHECKPOINT_FILE, Run
from workflows.runs.settings import read_preset

Values = dict[str, Any]


def as_begun(folder: Path, changes: Mapping[str, Any], values: Values, preset: Values) -> tuple[Values, Values]:
    """The settings for the run in `folder` and the preset under them, given those that a new run would have."""
    try:
        stored = Run.at(folder / CHECKPOINT_FILE).metadata.settings
    except (FileNotFoundError, DamagedFileError):
        return values, preset
    if "span_posterior" in stored or not preset.get("span_posterior"):
        return values, preset
    earlier = read_preset(f"_{preset['model']}-small-1")
    own = {key: value for key, value in values.items() if key in changes or value != preset.get(key)}
    # A file that extends the preset may have named the value that the preset has now.
    same = {key: value for key, value in values.items() if key in stored and stored[key] == value != earlier.get(key)}
    return earlier | same | own, earlier
