"""What the routes take and give. Times are seconds."""

from dataclasses import fields
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from pipeline import Failure
from workflows.options import SearchOptions

ID_PATTERN = "^[0-9a-f]{32}$"
Track = Literal["picture", "speech", "text", "name"]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class RunChoice(_Request):
    """With neither, the model that `pipeline localize` would take."""

    run: str | None = None
    zero_shot: bool = False


class LibraryRequest(RunChoice):
    rescan: bool = Field(default=True, description="False takes the folders as they were last seen.")


_PAGE_OPTIONS: dict[str, Any] = {
    option.name: (option.type, Field(default=option.default, description=option.metadata["help"]))
    for option in fields(SearchOptions)
    if option.metadata["on_page"]
}
_PageOptions: Any = create_model("_PageOptions", __base__=RunChoice, **_PAGE_OPTIONS)


class Span(_Request):
    video: str = Field(description="A video's id.")
    start: float = Field(ge=0)
    end: float


class SearchRequest(_PageOptions):
    query: str | None = None
    image: str | None = Field(default=None, pattern=ID_PATTERN, description="A picture's id, in place of the query.")
    video: str | None = Field(default=None, description="A video's id; by default all videos.")
    like: Span | None = Field(default=None, description="A moment to find others like, alone or with the query.")
    top: int | None = Field(default=None, ge=1, description="By default 10, or with `all` 100.")

    @property
    def count(self) -> int:
        return self.top or (100 if self.all else 10)


class CodingRequest(RunChoice):
    codes: list[str] = Field(default=[], max_length=200, description="By default those of the run.")


class JobRequest(CodingRequest):
    kind: Literal["extract", "train", "speech", "text", "code"]


class LabelRequest(Span):
    query: str
    correct: bool | None = Field(default=None, description="A verdict on a hit; null is a plain label.")


class CollectedMoment(Span):
    name: str = Field(default="A video", description="What to call the video if it has gone.")
    query: str = ""
    score: float = 1.0
    track: Track = "picture"
    words: str | None = None


class ExportRequest(_Request):
    moments: list[CollectedMoment] = Field(min_length=1, max_length=1000)
    format: str = Field(description='"clips", "joined", or the suffix of a table or timeline, such as "otio".')
    pad: float = Field(default=0, ge=0, description="Seconds added before and after each moment.")
    stream_copy: bool = Field(default=False, alias="copy", description="Cut without encoding again.")


class Export(BaseModel):
    id: str
    name: str
    notes: list[str]


class Picture(BaseModel):
    id: str


class Uploaded(BaseModel):
    id: str
    name: str
    is_new: bool = Field(description="False if the library had this content already, under `name`.")


class Cue(BaseModel):
    start: float
    end: float
    text: str


class Label(BaseModel):
    id: str = Field(description="Lasts through every change.")
    revision: str = Field(description="Changes with its video, its times, its query and its verdict.")
    video: str | None = Field(description="The video's id; null if its file has gone.")
    name: str
    start: float
    end: float
    query: str
    correct: bool | None
    extra: dict[str, str] = Field(description="Its cells in columns that were added to the file.")


class Labelling(BaseModel):
    version: str
    file: str
    error: str | None = Field(description="Why the file as a whole can't be read.")
    labels: list[Label]
    bad_rows: list[dict[str, str]] = Field(
        description="The `place`, `cause` and `text` of each row that can't be read."
    )


class Curve(BaseModel):
    name: str
    times: list[float]
    values: list[float]


class Moment(BaseModel):
    video: str
    name: str
    duration: float
    start: float
    end: float
    score: float
    fits: bool | None = Field(description="False if it is only among the nearest; null if the model can't tell.")
    track: str = Field(description='What matched: "picture", "speech", "text" (on screen) or "name".')
    words: str | None
    curve: Curve | None
    labelled: bool = Field(default=False, description="Whether it is the user's own label.")
    label_id: str | None = Field(default=None, description="Null for a label in another file than the page's.")
    peak: float | None = Field(default=None, description="When it is most like the picture that was searched by.")


class Event(BaseModel):
    video: str
    name: str
    duration: float
    start: float
    end: float
    code: str
    status: Literal["predicted", "confirmed"]
    score: float


class Coding(BaseModel):
    model: str
    codes: list[str]
    covered: int = Field(description="How many videos were coded.")
    events: list[Event]


class PassedOver(BaseModel):
    run: str
    reason: str


class SearchResult(BaseModel):
    query: str
    model: str
    found: bool | None
    note: str | None
    moments: list[Moment]
    total: int = Field(description="With `all`, how many occurrences there are, also beyond `top`.")
    covered: int = Field(default=1, description="How many videos were searched.")
    left_out: list[Failure] = []
    passed_over: list[PassedOver]
    unsearched_sound: int = 0
    warnings: list[str]
    share_seen: float = Field(default=1.0, description="How much of the searched videos' picture was looked at.")


class Activity(BaseModel):
    task: str | None = None
    share_done: float | None = None
    seconds_left: float | None = None


class Job(Activity):
    id: str
    kind: str
    state: Literal["running", "done", "failed", "stopped"] = "running"
    log: list[str] = []
    outcome: str | None = None
    run: str | None = None
    export: str | None = Field(default=None, description="The id under which its files are exported.")
    error: str | None = None


class State(BaseModel):
    server: str = Field(description="Changes when the server is started again.")
    job: Job | None
    activity: Activity | None = Field(description="What a search is waiting for, such as a download.")
    exporting: Activity | None
    library: str
    labels: str
    frames_go_to: str | None = Field(description="The large model that searches send frames to.")


class Health(BaseModel):
    status: str
    version: str
