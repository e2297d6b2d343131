"""What local and Ray workers are given, be it for the picture's features or for a track."""

from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from workflows.library.scan import VideoFile
from workflows.workspace.context import Compute


class SharedJob(Protocol):
    """A dataclass with a list of videos, of which each worker claims the next free one."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def root(self) -> Path: ...

    @property
    def videos(self) -> Sequence[VideoFile]: ...

    @property
    def compute(self) -> Compute: ...

    def claim_name(self, video: VideoFile) -> str: ...


@dataclass(frozen=True)
class Task:
    job: SharedJob
    # Takes the job and a number of threads; in this process also what to call with a video and the seconds reached in
    # it, and a `Progress`. Returns how many videos it wrote, and its warnings.
    work: Callable[..., tuple[int, list[str]]]
    # Takes the job, and raises an `ExtractorError` on a machine that can't get the model.
    ensure_model: Callable[[Any], object]
    uses_gpus: bool
