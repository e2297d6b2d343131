"""Annotations joined to the features of their videos."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from extractors.errors import VideoError
from grounding.annotations import Annotation, AnnotationFile, clean, read_annotations
from grounding.samples import Query, Sample, Timeline
from workflows.features.loading import Source, TimelineCache, extracted_sources, imported_source, load_timeline
from workflows.features.store import FeatureSet, imported_videos, restore_library
from workflows.library.labels import labelled_id
from workflows.library.names import match_labelled, match_names
from workflows.library.scan import VideoFile, find_videos, identify, known_videos
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted, some_of

_SAMPLES_PER_CHUNK = 256


@dataclass(frozen=True)
class Pair:
    """A clean annotation. `source` is None when its video has no features."""

    row: Annotation
    source: Source | None
    # Among all the rows that were read, dropped ones included.
    position: int


@dataclass(frozen=True)
class Dataset:
    context: Context
    features: FeatureSet | None
    pairs: list[Pair]
    clamped: int = 0
    dropped: int = 0
    cache: TimelineCache = field(default_factory=TimelineCache)

    @property
    def missing_videos(self) -> list[str]:
        return list(dict.fromkeys(pair.row.video for pair in self.pairs if pair.source is None))

    def source(self, index: int) -> Source:
        source = self.pairs[index].source
        assert source is not None, "only pairs with features are read"
        return source

    def timeline(self, index: int) -> Timeline:
        source, features = self.source(index), self.features
        assert features is not None, "a pair with a source has a feature set"
        return self.cache.get(source.identity, lambda: load_timeline(self.context, features, source))

    def chunks(self, queries: Sequence[Query]) -> Iterator[tuple[list[int], list[Sample]]]:
        """The pairs with features, as samples, in lots that keep each video's together and memory bounded."""
        by_video: dict[str, list[int]] = {}
        for index, pair in enumerate(self.pairs):
            if pair.source:
                by_video.setdefault(pair.source.video.id, []).append(index)
        ordered = [index for indexes in by_video.values() for index in indexes]
        for first in range(0, len(ordered), _SAMPLES_PER_CHUNK):
            lot = ordered[first : first + _SAMPLES_PER_CHUNK]
            yield lot, [Sample(self.timeline(index), queries[index], self.pairs[index].row.windows) for index in lot]


def read_files(context: Context, paths: Sequence[Path]) -> list[AnnotationFile]:
    files = [_following_content(context, read_annotations(path)) for path in paths]
    for note in (note for file in files for note in file.notes):
        context.progress.say(note)
    return files


def _following_content(context: Context, file: AnnotationFile) -> AnnotationFile:
    """A row that knows its video's content names the file that holds it now, or else a file that can't exist."""
    workspace = context.workspace
    ids = [
        labelled_id(workspace, row) if file.path.resolve() == workspace.labels else row.video_id for row in file.rows
    ]
    if not any(ids):
        return file
    videos = library(context)
    if set(filter(None, ids)) - {video.id for video in videos if video.size_bytes}:
        # The missing ones may have been renamed since the folders were last looked at.
        named = filter(_is_file, {file.path.parent / row.video for row in file.rows})
        identify(workspace, find_videos([*workspace.recall_paths("sources"), *named])[0], context.progress)
        videos = library(context)
    paths = {video.id: video.path for video in videos}
    rows = [
        replace(row, video=paths.get(id_, f"{row.video} (the labelled footage is missing)")) if id_ else row
        for row, id_ in zip(file.rows, ids, strict=True)
    ]
    return replace(file, rows=tuple(rows))


def load_dataset(context: Context, files: Sequence[AnnotationFile], features: FeatureSet | None) -> Dataset:
    """Find each row's video, extract what is missing, then clamp and drop as the field does, and say how it went."""
    pairs: list[Pair] = []
    clamped = dropped = rows_before = 0
    for file in files:
        sources = _sources(context, file, features) if features else {}
        cleaned = clean(file.rows, {name: source.duration_seconds for name, source in sources.items()}.get)
        kept = zip(cleaned.rows, cleaned.positions, strict=True)
        pairs += [Pair(row, sources.get(row.video), rows_before + position) for row, position in kept]
        clamped, dropped = clamped + cleaned.clamped, dropped + len(cleaned.dropped)
        rows_before += len(file.rows)
        report = f"{file.path}: {counted(len(cleaned.rows), 'pair')} in "
        report += counted(len({_video_id(row, sources) for row in cleaned.rows}), "video")
        if cleaned.clamped:
            report += f"; {cleaned.clamped:,} clamped to their video"
        if cleaned.dropped:
            places = some_of([f"[{row.place}]" for row in cleaned.dropped])
            report += f"; {len(cleaned.dropped):,} dropped as empty, reversed or past the video's end: {places}"
        context.progress.say(report + ".")
    if not pairs:
        raise InputError("No annotation lies inside its video. Are the times in seconds?")
    return Dataset(context, features, pairs, clamped, dropped)


def _video_id(row: Annotation, sources: dict[str, Source]) -> str:
    return sources[row.video].video.id if row.video in sources else row.video


def for_training(dataset: Dataset) -> Dataset:
    """The pairs that have features, clamped to what those cover, with each video's together."""
    pairs = []
    for pair in dataset.pairs:
        if pair.source:
            inside = clean([replace(pair.row, duration_seconds=pair.source.duration_seconds)]).rows
            pairs += [(pair.source.identity, replace(pair, row=row)) for row in inside]
    if missing := dataset.missing_videos:
        places = {pair.row.video: pair.row.place for pair in reversed(dataset.pairs)}
        dataset.context.progress.say(
            f"Warning: left out {counted(len(missing), 'video')}, not found or without features:"
            f" {some_of([f'{name} ({places[name]})' for name in missing])}."
        )
    if len(pairs) < (with_features := sum(pair.source is not None for pair in dataset.pairs)):
        past_the_end = counted(with_features - len(pairs), "pair")
        dataset.context.progress.say(f"Left out {past_the_end} that lie past the end of their video's features.")
    return replace(dataset, pairs=[pair for _, pair in sorted(pairs, key=lambda item: item[0])])


def coverage(features: FeatureSet, files: Sequence[AnnotationFile], library: Sequence[VideoFile]) -> int:
    """How many of the annotations' videos the set has."""
    stored = features.stored()
    ids = {entry.video_id for entry in stored.values()}
    videos = imported_videos(stored) if features.kind.imported else [video for video in library if video.id in ids]
    try:
        return len(match_labelled(features.workspace, {row.video for file in files for row in file.rows}, videos))
    except InputError:  # Ambiguous names are reported once the set is chosen.
        return 1


def library(context: Context) -> list[VideoFile]:
    restore_library(context.workspace)
    return known_videos(context.workspace, context.progress)


def _sources(context: Context, file: AnnotationFile, features: FeatureSet) -> dict[str, Source]:
    if features.kind.imported:
        return _imported_sources(context, file, features)
    videos = _find_files(context, file)
    by_id, failures = extracted_sources(context, features, list(dict.fromkeys(videos.values())))
    for failure in failures:
        context.progress.say(f"Warning: {failure}")
    return {name: by_id[video.id] for name, video in videos.items() if video.id in by_id}


def _find_files(context: Context, file: AnnotationFile) -> dict[str, VideoFile]:
    """By name: a path from the annotations' folder, else a video on record, else one in the folders that we know."""
    names, folder = list(dict.fromkeys(row.video for row in file.rows)), file.path.resolve().parent
    paths = {name: str((folder / name).parent.resolve() / Path(name).name) for name in names if _is_file(folder / name)}
    others = [name for name in names if name not in paths]
    found = match_labelled(context.workspace, others, library(context)) if others else {}
    if unplaced := [name for name in names if name not in paths and name not in found]:
        files, _ = find_videos([*context.workspace.recall_paths("sources"), folder])
        taken = {video.path for video in found.values()} | set(paths.values())
        candidates = [VideoFile(path, id=path) for path in files if path not in taken]
        paths |= {name: video.path for name, video in match_names(unplaced, candidates).items()}
    videos, _ = identify(context.workspace, sorted(set(paths.values())), context.progress)
    at = {video.path: video for video in videos}
    return found | {name: at[path] for name, path in paths.items() if path in at}


def _is_file(path: Path) -> bool:
    with suppress(OSError, ValueError):  # A cell can hold what no file name can.
        return path.is_file()
    return False


def _imported_sources(context: Context, file: AnnotationFile, features: FeatureSet) -> dict[str, Source]:
    stored = features.stored()
    labelled = {row.video: row.duration_seconds for row in file.rows}
    entries = {name: stored[video.id] for name, video in match_names(labelled, imported_videos(stored)).items()}
    if unknown := [name for name, entry in entries.items() if not entry.duration_seconds and not labelled[name]]:
        labelled |= _probed_durations(context, file, unknown)
    sources = {name: source for name, entry in entries.items() if (source := imported_source(entry, labelled[name]))}
    if unknown := [name for name in entries if name not in sources]:
        raise InputError(
            f"Nothing tells how long these videos are: {some_of(unknown)}.\n"
            "Import their features with --stride SECONDS, or put the videos beside the annotations."
        )
    if at_odds := [name for name, source in sources.items() if labelled[name] not in (None, source.duration_seconds)]:
        context.progress.say(
            f"Warning: for {some_of(at_odds)}, the rows times the stride are far from the labelled duration."
            " If the rows' rate varies, import them without --stride."
        )
    learnt = {
        source.stored.key: source.duration_seconds for source in sources.values() if not source.stored.duration_seconds
    }
    if learnt:
        context.workspace.remember(
            features.durations_choice, (context.workspace.recall(features.durations_choice) or {}) | learnt
        )
    return sources


def _probed_durations(context: Context, file: AnnotationFile, names: Sequence[str]) -> dict[str, float | None]:
    wanted = set(names)
    videos = _find_files(context, replace(file, rows=tuple(row for row in file.rows if row.video in wanted)))
    durations = {}
    with context.decoder() as decoder:
        for name, video in videos.items():
            with suppress(VideoError):
                durations[name] = decoder.probe(Path(video.path)).duration_seconds
    return durations
