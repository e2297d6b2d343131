"""The zero-shot constants that a workspace has fitted for a backbone."""

from pathlib import Path

from extractors.errors import Remedy, Stage
from grounding.errors import GroundingError
from grounding.zero_shot.constants import DEFAULT, Constants
from workflows.features.store import FeatureKind
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder


def constants_path(workspace: WorkspaceFolder, kind: FeatureKind) -> Path:
    """Named after the weights, since the constants hold at any stride."""
    assert kind.recipe is not None, "only a backbone has a text encoder"
    return workspace.root / "calibration" / f"{kind.recipe.weights_sha256[:16]}.json"


def constants_for(workspace: WorkspaceFolder, kind: FeatureKind) -> Constants:
    if not (kind.recipe and kind.has_text_encoder):
        return DEFAULT
    path = constants_path(workspace, kind)
    try:
        return Constants.from_json(path.read_bytes()) if path.is_file() else DEFAULT
    except GroundingError as error:
        raise InputError(f"{path}: {error}", Remedy("Delete it, or run {} again.", Stage("calibrate"))) from error
