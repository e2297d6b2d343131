"""The one worker loop: the same for every track, in this process, in a joblib worker and on a Ray node.

Every worker gets the whole list and claims the next free video, so the shared folder is the only queue.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from workflows.workspace.artifacts import ArtifactStore
from workflows.workspace.claims import Claims
from workflows.workspace.context import ComputeOptions
from workflows.workspace.progress import SILENT, Progress
from workflows.workspace.videos import VideoFile

# Takes a video, and the seconds of it that are done.
OnProgress = Callable[[VideoFile, float], None]
# Each video as it ends, with None if it was written and otherwise the cause of its failure.
Outcomes = Generator[tuple[VideoFile, str | None], None, None]


@dataclass(frozen=True)
class Job(ABC):
    """One track of some videos. It is pickled for workers in other processes."""

    store: ArtifactStore
    videos: Sequence[VideoFile]
    compute: ComputeOptions

    @abstractmethod
    def made_from(self, video: VideoFile) -> str:
        """The inputs beside the video's content. A failure is tried again when they change."""

    @abstractmethod
    def is_done(self, video: VideoFile) -> bool: ...

    @abstractmethod
    def ensure_model(self) -> None:
        """Raises an `ExtractorError` on a machine that can't get the model."""

    @abstractmethod
    def prepare_store(self) -> None:
        """Called once, before any worker starts."""

    @abstractmethod
    def process(
        self, videos: Iterator[VideoFile], threads: int | None, on_progress: OnProgress, warn: Callable[[str], None]
    ) -> Outcomes:
        """Load the model, and write each video's file. Taking a video from `videos` claims it."""

    @property
    def uses_gpus(self) -> bool:
        return False

    def key(self, video: VideoFile) -> str:
        return video.id

    def is_written(self, video: VideoFile) -> bool:
        """A quicker `is_done`, where a job has one, for once the store is prepared."""
        return self.is_done(video)

    def claim_name(self, video: VideoFile) -> str:
        return f"{self.store.id}.{self.key(video)}"

    def error(self, video: VideoFile) -> str | None:
        return self.store.error(self.key(video), self.made_from(video))

    def errors(self) -> dict[str, str]:
        """By id, why videos have failed."""
        return {video.id: error for video in self.videos if (error := self.error(video))}

    def is_settled(self, video: VideoFile) -> bool:
        return self.error(video) is not None or self.is_done(video)

    def pending(self) -> list[VideoFile]:
        """The videos to try. A failure stands until a retry is asked for, which removes its record."""
        for video in filter(self.error, self.videos) if self.compute.retry_failed else ():
            self.store.forget(self.key(video))
        return [video for video in self.videos if self.error(video) is None]


def work(
    job: Job, threads: int | None = None, on_progress: OnProgress | None = None, progress: Progress = SILENT
) -> tuple[int, list[str]]:
    """Process whichever of the job's videos nobody else has taken.

    Returns how many were written, and the model's warnings, since a worker in another process can't show them.
    """
    written, warnings = 0, []

    def warn(message: str) -> None:
        warnings.append(message)
        progress.warn(message)

    def reach(video: VideoFile, seconds: float) -> None:
        claims.report(job.claim_name(video), seconds)
        if on_progress:
            on_progress(video, seconds)

    with Claims(job.store.claims) as claims, closing(job.process(_claimed(job, claims), threads, reach, warn)) as ends:
        for video, error in ends:
            if error is None:
                written += 1
            else:
                job.store.fail(job.key(video), video.path, job.made_from(video), error)
            claims.release(job.claim_name(video))
    return written, warnings


def _claimed(job: Job, claims: Claims) -> Iterator[VideoFile]:
    for video in job.videos:
        if not job.is_written(video) and claims.take(job.claim_name(video)):
            # Another worker may have finished it since the manifest was last read.
            job.store.workspace.manifest.refresh()
            if job.is_settled(video):
                claims.release(job.claim_name(video))
            else:
                yield video
