"""What every stage is handed."""

from dataclasses import dataclass, field

from workflows.compute import Compute
from workflows.progress import SILENT, Progress
from workflows.workspace import Workspace


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    compute: Compute = field(default_factory=Compute)
    progress: Progress = SILENT
