"""A trained model in one self-contained file, and the runs of a workspace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from extractors.errors import DamagedFileError
from grounding.models import build_model, is_installed, model_class
from grounding.moments import Span
from workflows.features.joining import JoinedKind
from workflows.features.store import FeatureKind
from workflows.runs.migration import CHANGED_THE_MODEL, migrate_metadata, migrate_weights
from workflows.runs.settings import Settings
from workflows.runs.tensor_files import read_about, read_tensors, write_tensors
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import some_of

if TYPE_CHECKING:
    from grounding.models.base import Model

FORMAT_VERSION = 2
CHECKPOINT_FILE = "model.safetensors"
RESUME_FILE = "resume.safetensors"
# In the folder of a run of codes, the folder of the run for its other labels.
SENTENCES_FOLDER = "sentences"
# Between a name and a number, for the runs of several seeds.
SEED_SUFFIX = "-seed"
_WORDS = "pipeline.words"
# The word vectors count by content, not by path; the others change nothing that the labels' hashes don't show.
_NOT_OF_A_RUNS_IDENTITY = ("glove", "precision", "compile", "folds")


class Lead(BaseModel):
    """How far a run was ahead of its best baseline on validation, in points of its metric."""

    over: str
    points: float
    # At 95%. One video gives none.
    interval: tuple[float, float] | None
    videos: int
    # If not, the same videos also chose the checkpoint.
    cross_validated: bool


class RunMetadata(BaseModel):
    """What a checkpoint stores beside its weights."""

    name: str
    settings: dict[str, Any]
    sizes: dict[str, int]
    features: JoinedKind | FeatureKind = Field(union_mode="left_to_right")
    # Fingerprints of the labels, feature rows and word vectors that it was trained on.
    inputs: dict[str, str]
    training_pairs: int
    validation_pairs: int
    longest_video_seconds: float
    # The blind baseline that its training labels give, as shares of a video's length.
    fixed_span: Span
    step: int = 0
    validation: dict[str, float] | None = None
    # On the same validation pairs: "whole_video", "fixed_span" and, where the features allow it, "zero_shot".
    baselines: dict[str, dict[str, float]] = {}
    lead: Lead | None = None
    # All the texts that it answers, or none if it reads any sentence.
    codes: list[str] = []
    finished_at: float | None = None
    # A short hash for each video that it, or the run that it started from, was trained on; with spaces between.
    training_videos: str = ""
    # Settings that were on in its training and no longer exist. See migration.py.
    removed_settings: dict[str, Any] = {}

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "RunMetadata":
        return cls(**migrate_metadata(stored))

    @property
    def identity(self) -> dict[str, Any]:
        """The settings and inputs that decide what it learns."""
        settings = {key: value for key, value in self.settings.items() if key not in _NOT_OF_A_RUNS_IDENTITY}
        return settings | self.removed_settings | self.inputs

    @property
    def judges_relevance(self) -> bool:
        """Whether its scores say how likely a video is to hold the query, and not only how sure a span is."""
        return self.settings["model"] in ("guided", "codes") or "similarity_curve" in self.removed_settings

    @property
    def retired_parts(self) -> list[str]:
        """The removed settings that its weights depend on. With any, it answers but can't be trained."""
        return [key for key in CHANGED_THE_MODEL if key in self.removed_settings]

    @property
    def metric(self) -> str:
        """What it is judged by. Unlike mIoU, F1 counts every occurrence of a code, and false alarms."""
        return "F1" if self.codes else "mIoU"

    def beats(self, baseline: str) -> bool | None:
        """On validation; None where the two weren't compared."""
        if self.validation is None or baseline not in self.baselines:
            return None
        return self.validation[self.metric] > self.baselines[baseline][self.metric] + 1e-6

    @property
    def shortcoming(self) -> str | None:
        """Why the run doesn't answer by default, unless validation showed that it should."""
        if not is_installed(self.settings["model"]):
            return f"needs the plug-in model {self.settings['model']}, which is not installed"
        if not (self.validation and self.baselines):
            # One coded video can't be cross-validated, yet it gives far more than zero-shot does.
            return None if self.codes else "was never validated"
        if not (self.beats("fixed_span") and self.beats("whole_video")):
            return "did not beat the answers that never look at the video"
        return "did not beat zero-shot" if self.beats("zero_shot") is False else None

    @property
    def lost_to_zero_shot(self) -> bool:
        zero_shot = self.baselines.get("zero_shot")
        return bool(self.validation and zero_shot and self.validation[self.metric] < zero_shot[self.metric] - 1e-6)


@dataclass(frozen=True)
class StoredRun:
    path: Path
    metadata: RunMetadata

    @classmethod
    def at(cls, path: Path) -> "StoredRun":
        return cls(path, RunMetadata.of(read_about(path, FORMAT_VERSION)))

    @property
    def sentences(self) -> "StoredRun | None":
        """For a run of codes, the run that learnt the sentences among its labels."""
        path = self.path.parent / SENTENCES_FOLDER / CHECKPOINT_FILE
        return StoredRun.at(path) if self.metadata.codes and path.is_file() else None

    def load(self) -> tuple["Model", list[str]]:
        """The model, on the CPU and ready to answer, and the words of its table."""
        from grounding.models.base import Sizes

        tensors, about = read_tensors(self.path, FORMAT_VERSION)
        metadata = RunMetadata.of(about)
        settings = Settings.of(metadata.settings)
        words = unpack_words(tensors.pop(_WORDS))
        sizes = Sizes(**metadata.sizes)
        if metadata.retired_parts:
            from workflows.runs.retired_models import retired_model

            model = retired_model(model_class(settings.model_name)(settings.model, sizes), metadata.retired_parts)
        else:
            model = build_model(settings.model_name, settings.model, sizes)
        set_weights(model, migrate_weights(tensors, about))
        return model.eval(), words


def write_checkpoint(
    path: Path, metadata: RunMetadata, weights: Mapping[str, np.ndarray], words: Sequence[str]
) -> None:
    write_tensors(path, FORMAT_VERSION, {**weights, _WORDS: pack_words(words)}, metadata.model_dump(mode="json"))


def is_whole(path: Path) -> bool:
    try:
        return bool(read_tensors(path, FORMAT_VERSION))
    except (DamagedFileError, FileNotFoundError):
        return False


def list_runs(workspace: WorkspaceFolder) -> tuple[list[StoredRun], dict[str, str]]:
    """The runs with a checkpoint, newest first; and by name, the errors of those whose checkpoint is damaged."""
    runs, damaged = [], {}
    for path in workspace.runs.glob(f"*/{CHECKPOINT_FILE}"):
        try:
            # A run's folder may have been renamed, or copied from elsewhere.
            runs.append(StoredRun(path, StoredRun.at(path).metadata.model_copy(update={"name": path.parent.name})))
        except DamagedFileError as error:
            damaged[path.parent.name] = str(error)
    return sorted(runs, key=lambda run: -(run.metadata.finished_at or run.path.stat().st_mtime)), damaged


def find_run(workspace: WorkspaceFolder, name_or_path: str) -> StoredRun:
    """A run of the workspace by name, or any checkpoint by its file or folder."""
    given = Path(name_or_path)
    for path in (workspace.runs / name_or_path / CHECKPOINT_FILE, given / CHECKPOINT_FILE, given):
        try:
            if path.is_file():
                return StoredRun.at(path)
        except DamagedFileError:
            if path.suffix == ".safetensors":
                raise
    names = [run.metadata.name for run in list_runs(workspace)[0]]
    hint = f"The workspace has {some_of(names, 8)}." if names else f"The workspace {workspace.root} has no runs."
    if given.is_file():
        raise InputError(f"{given} is a file, but no checkpoint. {hint}")
    raise InputError(f"There is no run or checkpoint {name_or_path!r}. {hint}")


def weights_of(model: "Model") -> dict[str, np.ndarray]:
    return {name: tensor.detach().to("cpu", copy=True).numpy() for name, tensor in model.state_dict().items()}


def set_weights(model: "Model", weights: Mapping[str, np.ndarray]) -> None:
    import torch

    model.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})


def pack_words(words: Sequence[str]) -> np.ndarray:
    return np.frombuffer("".join(f"{word}\n" for word in words).encode(), np.uint8)


def unpack_words(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split("\n")[:-1]
