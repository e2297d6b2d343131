"""What every stage is handed."""

from dataclasses import dataclass, field

from extractors.video import DecoderProcess
from workflows.compute import Compute
from workflows.progress import SILENT, Progress
from workflows.workspace import Workspace


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    compute: Compute = field(default_factory=Compute)
    progress: Progress = SILENT

    def decoder(self) -> DecoderProcess:
        return DecoderProcess(frame_rates=self.workspace.frame_rates())
