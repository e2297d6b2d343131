"""Track sets: one folder for each way of getting words, with one JSON file for each video or subtitle file."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from extractors.storage.atomic import write_bytes
from extractors.timed_text.lines import Line
from grounding.timed_text import Cue, TextTrack, TimedText
from workflows.library.scan import file_status
from workflows.workspace.errors import PipelineError, is_read_only
from workflows.workspace.folder import WorkspaceFolder, fingerprint, read_json, stamp, write_json

FORMAT_VERSION = 1
STAGE = "tracks"
_ABOUT = "about.json"
_SET_ID = re.compile(r"streams|sidecars|(speech|text)-[0-9a-f]{10}")

TrackSource = Literal["subtitles", "recognised", "on screen"]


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


@dataclass(frozen=True)
class TrackFile:
    """One timed text of one video. It has at least one cue."""

    track: TextTrack
    source: TrackSource
    fingerprint: str
    duration_seconds: float
    _set: "TrackSet" = field(repr=False, compare=False)
    _key: str = field(repr=False, compare=False)

    def is_whole(self) -> bool:
        """Reads the file, since damage need not change its size or time. A damaged one counts as missing from now."""
        return self.fingerprint in self._set.texts(self._key)

    def load(self) -> TimedText:
        rows = self._set.texts(self._key).get(self.fingerprint)
        if rows is None:
            raise PipelineError(f"{self._set.path(self._key)} is damaged or has just changed. Ask again to remake it.")
        cues = tuple(Cue(start, end, text, tuple(map(tuple, spans))) for start, end, text, spans in rows)
        return TimedText(self.track, cues, self.duration_seconds, self.fingerprint)


class TrackSet:
    def __init__(self, workspace: WorkspaceFolder, id_: str) -> None:
        """`id_` is "streams", "sidecars", or a recipe's, which begins with its track."""
        self.workspace, self.id = workspace, id_
        self.folder = workspace.tracks / id_
        self.track: TextTrack = "text" if id_.startswith("text-") else "speech"
        self.source: TrackSource = (
            "on screen" if self.track == "text" else "recognised" if id_.startswith("speech-") else "subtitles"
        )

    def create(self, description: str) -> None:
        self.workspace.create()
        if self.description() != description:
            write_json(self.folder / _ABOUT, FORMAT_VERSION, {"description": description})

    def description(self) -> str:
        """The model and the language that a recognised set was made with."""
        return (read_json(self.folder / _ABOUT, FORMAT_VERSION) or {}).get("description", "")

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.json"

    def item(self, key: str) -> str:
        return f"{self.id}/{key}"

    def keys(self) -> list[str]:
        return [path.stem for path in self.folder.glob("[!.]*.json") if path.name != _ABOUT]

    def find(self, key: str, made_from: str | None = None) -> TrackRecord | None:
        """The record of a whole file. One that the manifest doesn't know as it is gets checked and put on record."""
        entry = self.workspace.manifest.get(STAGE, self.item(key))
        details = entry.details if entry else {}
        status = file_status(f"{self.folder}/{key}.json")
        if "unsaved" in details or (status and details.get("stamp") == stamp(status)):
            record = TrackRecord(**details["record"])
        elif status and (content := self._read(key)):
            record = TrackRecord(**content["record"])
            if not (entry and entry.error):
                self._record(record, stamp=stamp(status))
        else:
            return None
        return record if made_from in (None, record.made_from) else None

    def error(self, key: str, made_from: str) -> str | None:
        entry = self.workspace.manifest.get(STAGE, self.item(key))
        return entry.error if entry and entry.fingerprint == made_from else None

    def files(self, record: TrackRecord) -> list[TrackFile]:
        duration = record.duration_seconds
        return [TrackFile(self.track, self.source, each, duration, self, record.key) for each in record.fingerprints]

    def write(
        self, key: str, video: str, made_from: str, duration: float, texts: Sequence[Sequence[Line]], **streams: bool
    ) -> TrackRecord:
        """In a read-only workspace the words stay in memory, for as long as the workspace is open."""
        fitted = filter(None, (_rows(lines, duration) for lines in texts))
        by_fingerprint = {fingerprint(duration, rows): rows for rows in fitted}
        record = TrackRecord(key, video, made_from, duration, list(by_fingerprint), **streams)
        content = {"record": vars(record), "texts": by_fingerprint}
        try:
            if not self.folder.is_dir():
                self.workspace.create()
            whole = {"format_version": FORMAT_VERSION, "checksum": fingerprint(content), **content}
            write_bytes(self.path(key), json.dumps(whole).encode() + b"\n")
        except OSError as error:
            if not is_read_only(error):
                raise
            self._record(record, unsaved=by_fingerprint)
        else:
            self._record(record, stamp=stamp(self.path(key).stat()))
        return record

    def fail(self, key: str, video: str, made_from: str, error: str) -> None:
        self.workspace.manifest.record(STAGE, self.item(key), "failed", made_from, error, video=video)

    def forget(self, key: str) -> None:
        """Strike it from the manifest, so that a failure is tried again and a file is checked again."""
        self.workspace.manifest.record(STAGE, self.item(key), "removed")

    def texts(self, key: str) -> dict[str, Any]:
        """The cues of each text, by fingerprint. A damaged file has none, and is struck from the manifest."""
        entry = self.workspace.manifest.get(STAGE, self.item(key))
        if entry and "unsaved" in entry.details:
            return entry.details["unsaved"]
        if (content := self._read(key)) is None:
            self.forget(key)
        return content["texts"] if content else {}

    def _read(self, key: str) -> dict[str, Any] | None:
        content = read_json(self.path(key), FORMAT_VERSION)
        return content if content and content.pop("checksum", None) == fingerprint(content) else None

    def _record(self, record: TrackRecord, **where: Any) -> None:
        self.workspace.manifest.record(
            STAGE, self.item(record.key), "done", record.made_from, record=vars(record), **where
        )


def track_sets(workspace: WorkspaceFolder) -> list[TrackSet]:
    """Every set, the most recently written first."""
    folders = sorted(
        (path for path in workspace.tracks.glob("*") if _SET_ID.fullmatch(path.name)), key=os.path.getmtime
    )
    return [TrackSet(workspace, folder.name) for folder in reversed(folders)]


def _rows(lines: Sequence[Line], duration: float) -> list[list[Any]]:
    """The lines as they are stored: in order, within the video, and timed to a millisecond."""

    def within(*times: float) -> list[float]:
        return [round(min(max(float(time), 0.0), duration), 3) for time in times]

    return [
        [*within(line.start_seconds, line.end_seconds), line.text, [within(*span) for span in line.word_spans]]
        for line in sorted(lines, key=lambda line: line.start_seconds)
        if line.start_seconds < duration and line.end_seconds > 0
    ]
