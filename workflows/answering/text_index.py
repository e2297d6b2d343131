"""The first pass of a search through timed text: all videos' words and embeddings in a few files, read into memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from extractors.errors import DamagedFileError
from extractors.storage.hdf5 import opened, read_arrays, write_arrays
from grounding.moments import Answer
from grounding.text_search import Collection, Document, TextQuery, match, no_match, pack
from grounding.timed_text import TimedText
from workflows.extraction.tracks import TrackFile
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint

FORMAT_VERSION = 1

_SENTENCES_PER_SEGMENT = 2**14
_MOST_SMALL_SEGMENTS = 8
# This much is read for every 50 moments asked for. So up to 50, more moments only add to the list.
_MOMENTS_PER_READING, _MOST_TEXTS, _FEWEST_TEXTS, _SENTENCES_READ = 50, 50, 10, 5000


@dataclass(frozen=True, eq=False)
class _Segment:
    path: Path
    keys: list[str]
    collection: Collection


class TextIndex:
    """An index of exactly the tracks in `files`, by video id. Those that no file in `folder` holds yet are added."""

    def __init__(
        self,
        context: Context,
        folder: Path,
        files: Mapping[str, Sequence[TrackFile]],
        read_text: Callable[[TimedText], Document],
        read_query: Callable[[str], TextQuery],
    ) -> None:
        self._context, self._folder, self._read_query = context, folder, read_query
        self._files = [(video, file) for video, own in sorted(files.items()) for file in own]
        wanted = {_key(file): file for _, file in self._files}
        segments = list(self._stored(set(wanted)))
        if missing := sorted(wanted.keys() - {key for segment in segments for key in segment.keys}):
            # Adding a video at a time would leave a file for each, so small files are folded into the new ones.
            small = [each for each in segments if _is_small(each) and wanted.keys() >= set(each.keys)]
            folded = small if len(small) > _MOST_SMALL_SEGMENTS else []
            keys = dict.fromkeys(missing + [key for segment in folded for key in segment.keys])
            added = list(self._added({key: wanted[key] for key in keys}, read_text))
            segments = [segment for segment in segments if segment not in folded] + added
            for path in {segment.path for segment in folded} - {segment.path for segment in added}:
                with suppress(OSError):
                    path.unlink()
        self._collections = [segment.collection for segment in segments]
        places = [(key, each.collection, number) for each in segments for number, key in enumerate(each.keys)]
        by_key = {key: row for row, (key, _, _) in enumerate(places)}
        self._rows = [by_key[_key(file)] for _, file in self._files]
        self._documents = [
            places[row][1].document(places[row][2], file.track)
            for row, (_, file) in zip(self._rows, self._files, strict=True)
        ]
        # Copies of one text bring no new chance matches.
        self._sentences = sum(
            len(each.vectors) for each in dict(zip(self._rows, self._documents, strict=True)).values()
        )

    def answers(self, query: str, top: int) -> list[tuple[str, Answer]]:
        """Video ids with an answer for each track. On-screen text that isn't read has one without moments.

        Whether a moment fits allows for the size of the whole library, however few of its texts are read.
        """
        if not self._files:
            return []
        asked, readings = self._read_query(query), 1
        promise = np.concatenate([collection.promise(asked) for collection in self._collections])[self._rows]
        answers: list[tuple[str, Answer]] = []
        sentences = 0
        # Rounded, since a product's last digits depend on where in a file its row lies.
        for count, number in enumerate(np.argsort(-promise.round(4), kind="stable").tolist()):
            (video, _), document = self._files[number], self._documents[number]
            has_room = count < _MOST_TEXTS * readings and sentences < _SENTENCES_READ * readings
            if has_room or count < _FEWEST_TEXTS * readings:
                sentences += len(document.vectors)
                answers.append((video, answer := match(document, [asked], top, self._sentences)[0]))
                # Further texts are read only once something fits, so that `top` can't change the verdict.
                readings = -(-top // _MOMENTS_PER_READING) if answer.found else readings
            elif document.track == "text":
                answers.append((video, no_match(document, asked)))
        return answers

    def _stored(self, missing: set[str]) -> Iterator[_Segment]:
        for path in sorted(self._folder.glob("[!.]*.h5")):
            # A damaged file is passed over, and so its videos are indexed again.
            with suppress(DamagedFileError, OSError):
                with opened(path, FORMAT_VERSION) as file:
                    keys = file["keys"][()].astype(str).tolist()
                if not missing.isdisjoint(keys):
                    yield _Segment(path, keys, Collection(read_arrays(path, FORMAT_VERSION)[0]))
                    missing.difference_update(keys)

    def _added(self, files: Mapping[str, TrackFile], read_text: Callable[[TimedText], Document]) -> Iterator[_Segment]:
        documents: dict[str, Document] = {}
        with self._context.progress.task("Indexing words", len(files), "texts") as advance:
            for count, (key, file) in enumerate(files.items(), 1):
                documents[key] = read_text(file.load())
                advance(1)
                if count == len(files) or sum(len(d.vectors) for d in documents.values()) >= _SENTENCES_PER_SEGMENT:
                    yield self._written(documents)
                    documents = {}

    def _written(self, documents: Mapping[str, Document]) -> _Segment:
        keys, packed = list(documents), pack(list(documents.values()))
        path = self._folder / f"{fingerprint(keys)}.h5"
        with suppress(OSError):  # A read-only or full workspace only costs time.
            self._context.workspace.create()
            write_arrays(path, FORMAT_VERSION, packed | {"keys": np.array(keys, "S")}, {})
        return _Segment(path, keys, Collection(packed))


def _key(file: TrackFile) -> str:
    return f"{file.track}-{file.fingerprint}"


def _is_small(segment: _Segment) -> bool:
    return bool(segment.collection.sentence_counts.sum() < _SENTENCES_PER_SEGMENT // 8)
