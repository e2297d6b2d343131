"""What every stage is given: the workspace, how to compute, and where to report progress."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from extractors.recipe import Recipe
from extractors.video import DecoderName, DecoderProcess
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import SILENT, Progress

QUIET_SECONDS = 5.0


@dataclass(frozen=True)
class ComputeOptions:
    """How features are computed. None of it changes what they mean."""

    device: str = "auto"
    # The backbone's file, where it can't be downloaded.
    weights: Path | None = None
    fast: bool = False
    decoder: DecoderName = "auto"
    # None: one worker, or one for each GPU.
    jobs: int | None = None
    ray_address: str | None = None
    retry_failed: bool = False
    # False on the page, where extraction is a job of its own and a question must not start one.
    may_extract: bool = True
    # Of the bare streams among the videos that a command names.
    frame_rate: float | None = None
    # Leave out the files that have changed within `QUIET_SECONDS`, since each may be a copy that goes on.
    watching: bool = False

    def weights_for(self, workspace: WorkspaceFolder, recipe: Recipe) -> Path | None:
        """The file that was given now, or else the last one that served this recipe."""
        return self.weights or next(iter(workspace.recall_paths(f"weights-{recipe.weights_sha256[:16]}")), None)

    def remember_weights(self, workspace: WorkspaceFolder, recipe: Recipe) -> None:
        if self.weights:
            workspace.remember_paths(f"weights-{recipe.weights_sha256[:16]}", [self.weights])


@dataclass(frozen=True)
class Context:
    workspace: WorkspaceFolder
    compute: ComputeOptions = field(default_factory=ComputeOptions)
    progress: Progress = SILENT
    # How this request alone has speech recognised, in place of what `extract` was told: fields of `TrackChoice`.
    track_choice: Mapping[str, Any] = field(default_factory=dict)

    def decoder(self) -> DecoderProcess:
        return DecoderProcess(frame_rates=self.workspace.frame_rates())
