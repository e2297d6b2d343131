"""What the routes take and give. Times are seconds."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from workflows.answering import selection

# A file's name need not be valid Unicode, and JSON must be.
Name = Annotated[str, PlainSerializer(lambda text: text.encode(errors="replace").decode(), return_type=str)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ModelChoice(_Request):
    """With neither, the model that `pipeline localize` would take."""

    run: str | None = None
    zero_shot: bool = False

    @property
    def choice(self) -> selection.ModelChoice:
        return selection.ModelChoice(self.run, self.zero_shot)


class SearchRequest(ModelChoice):
    query: str
    video: str | None = Field(default=None, description="A video's id; by default all videos.")
    top: int = Field(default=10, ge=1, le=100)


class JobRequest(ModelChoice):
    kind: Literal["extract", "train"]


class LabelRequest(_Request):
    video: str = Field(description="A video's id.")
    start: float = Field(ge=0)
    end: float
    query: str


class Label(BaseModel):
    id: str
    video: str | None = Field(description="The video's id; null if its file has gone.")
    name: Name
    start: float
    end: float
    query: str


class LibraryVideo(BaseModel):
    id: str
    name: Name
    ready: bool = Field(description="Whether it has the features that the chosen model reads.")


class Library(BaseModel):
    model: str
    videos: list[LibraryVideo]


class Curve(BaseModel):
    name: str
    times: list[float]
    values: list[float]


class Moment(BaseModel):
    video: str
    name: Name
    duration: float
    start: float
    end: float
    score: float
    curve: Curve | None


class LeftOut(BaseModel):
    video: Name
    error: Name


class PassedOver(BaseModel):
    run: str
    reason: str


class SearchResult(BaseModel):
    query: str
    model: str
    found: bool | None
    note: str | None
    moments: list[Moment]
    covered: int = Field(description="How many videos were searched.")
    left_out: list[LeftOut]
    passed_over: list[PassedOver]


class Run(BaseModel):
    name: str
    model: str
    training_pairs: int
    validation_pairs: int
    validation: dict[str, float] | None
    baselines: dict[str, dict[str, float]]
    shortcoming: str | None = Field(description="Why it doesn't answer by default; null if it does.")


class Job(BaseModel):
    kind: str
    state: Literal["running", "done", "failed", "stopped"] = "running"
    task: str | None = None
    share_done: float | None = None
    seconds_left: float | None = None
    log: list[str] = []
    outcome: str | None = None
    run: str | None = None
    error: str | None = None
