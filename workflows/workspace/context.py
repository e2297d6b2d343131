"""What every stage is handed."""

from dataclasses import dataclass, field

from extractors.video import DecoderProcess
from workflows.workspace.compute import Compute
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import SILENT, Progress


@dataclass(frozen=True)
class Context:
    workspace: WorkspaceFolder
    compute: Compute = field(default_factory=Compute)
    progress: Progress = SILENT

    def decoder(self) -> DecoderProcess:
        return DecoderProcess(frame_rates=self.workspace.frame_rates())
