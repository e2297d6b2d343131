"""Track sets: one folder for each way of getting words, with one JSON file for each video or subtitle file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from extractors.errors import DamagedFileError
from extractors.storage.atomic import write_bytes
from extractors.timed_text.lines import Line
from grounding.timed_text import Cue, TextTrack, TimedText
from workflows.workspace.artifacts import ABOUT, READING, ArtifactStore
from workflows.workspace.errors import PipelineError
from workflows.workspace.folder import WorkspaceFolder, fingerprint, read_json, write_json
from workflows.workspace.videos import VideoFile

FORMAT_VERSION = 1
SUBTITLES = "subtitles"


@dataclass(frozen=True)
class TrackRecord:
    """What a file of a set says of itself. The manifest has a copy, so that the file is opened only for its words."""

    # The video's id, and for a subtitle file a dot and a hash of its name.
    key: str
    video: str
    # All that it depends on beside the video's content: a subtitle file's size and times, or a stated frame rate.
    made_from: str
    duration_seconds: float
    # One for each text in the file that has words. A video may have several subtitle streams.
    fingerprints: list[str]
    # Known to the set of streams alone.
    has_picture: bool | None = None
    has_sound: bool | None = None
    # The container's date. It is stored beside the other fields, since release 0.1 refuses a new one among them.
    recorded: str | None = None


@dataclass(frozen=True)
class TrackFile:
    """One timed text of one video. It has at least one cue."""

    track: TextTrack
    # "subtitles", or the `source` of the recipe that recognised it.
    source: str
    fingerprint: str
    duration_seconds: float
    _set: "TrackSet" = field(repr=False, compare=False)
    _key: str = field(repr=False, compare=False)
    # Identical copies of a video share all their texts but subtitle files. For one of those, its own copy.
    copy: VideoFile | None = None

    def is_whole(self) -> bool:
        """Reads the file, since damage need not change its size or time. A damaged one counts as missing from now."""
        return self.fingerprint in self._set.texts(self._key)

    def load(self) -> TimedText:
        rows = self._set.texts(self._key).get(self.fingerprint)
        if rows is None:
            raise PipelineError(f"{self._set.path(self._key)} is damaged or has just changed. Ask again to remake it.")
        cues = tuple(Cue(start, end, text, tuple(map(tuple, spans))) for start, end, text, spans in rows)
        return TimedText(self.track, cues, self.duration_seconds, self.fingerprint)


class TrackSet(ArtifactStore):
    suffix = ".json"

    def __init__(
        self, workspace: WorkspaceFolder, id_: str, track: TextTrack = "speech", source: str = SUBTITLES
    ) -> None:
        """`id_` is "streams", "sidecars", or a recipe's."""
        super().__init__(workspace, workspace.tracks / id_, "tracks")
        self.track, self.source = track, source

    def create(self, description: str) -> None:
        self._create_workspace()
        if self.description() != description:
            write_json(self.folder / ABOUT, FORMAT_VERSION, {"description": description})

    def description(self) -> str:
        """The model and the language that a recognised set was made with."""
        return (read_json(self.folder / ABOUT, FORMAT_VERSION) or {}).get("description", "")

    def find(self, key: str, made_from: str | None = None) -> TrackRecord | None:
        details = self._details(key)
        record = TrackRecord(**details["record"], recorded=details.get("recorded")) if details else None
        return record if record and made_from in (None, record.made_from) else None

    def files(self, record: TrackRecord, copy: VideoFile | None = None) -> list[TrackFile]:
        duration, key = record.duration_seconds, record.key
        return [TrackFile(self.track, self.source, each, duration, self, key, copy) for each in record.fingerprints]

    def write(
        self, key: str, video: str, made_from: str, duration: float, texts: Sequence[Sequence[Line]], **streams: Any
    ) -> TrackRecord:
        fitted = filter(None, (_rows(lines, duration) for lines in texts))
        by_fingerprint = {fingerprint(duration, rows): rows for rows in fitted}
        record = TrackRecord(key, video, made_from, duration, list(by_fingerprint), **streams)
        fields = {name: value for name, value in vars(record).items() if name != "recorded"}
        details = {"record": fields, "recorded": record.recorded, "computed_with": READING}
        content = details | {"texts": by_fingerprint}
        if not self.folder.is_dir():
            self._create_workspace()
        whole = {"format_version": FORMAT_VERSION, "checksum": fingerprint(content), **content}
        write_bytes(self.path(key), json.dumps(whole).encode() + b"\n")
        self._record(key, made_from, details)
        return record

    def texts(self, key: str) -> dict[str, Any]:
        """The cues of each text, by fingerprint. A damaged file has none, and is removed from the manifest."""
        try:
            return self._read(key)["texts"]
        except DamagedFileError:
            self.forget(key)
            return {}

    def _read(self, key: str) -> dict[str, Any]:
        content = read_json(self.path(key), FORMAT_VERSION)
        if not content or content.pop("checksum", None) != fingerprint(content):
            raise DamagedFileError(f"{self.path(key)} is damaged or gone.")
        return content

    def _read_record(self, key: str) -> tuple[str, dict[str, Any]]:
        details = {name: value for name, value in self._read(key).items() if name != "texts"}
        return details["record"]["made_from"], details


def _rows(lines: Sequence[Line], duration: float) -> list[list[Any]]:
    """The lines as they are stored: in order, within the video, and timed to a millisecond."""

    def within(*times: float) -> list[float]:
        return [round(min(max(float(time), 0.0), duration), 3) for time in times]

    return [
        [*within(line.start_seconds, line.end_seconds), line.text, [within(*span) for span in line.word_spans]]
        for line in sorted(lines, key=lambda line: line.start_seconds)
        if line.start_seconds < duration and line.end_seconds > 0
    ]
