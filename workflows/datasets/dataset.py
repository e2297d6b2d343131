"""Annotations joined to the features of their videos."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from extractors.errors import Option, Remedy, Stage, VideoError
from grounding.annotations import Annotation, AnnotationFile, clean
from grounding.samples import Timeline
from workflows.datasets.labelled_videos import labelled_videos
from workflows.extraction.finding import FeatureFinder
from workflows.extraction.tracks import with_picture
from workflows.features.joining import JoinedSet, parts_of
from workflows.features.loading import TimelineCache, VideoFeatures
from workflows.features.store import FeatureSet
from workflows.library.library import Library
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted, some_of
from workflows.workspace.videos import VideoFile

# Two sets of 20,000 videos then share a mark by chance once in 2,500 times.
_HASH_DIGITS = 10

BRING_VIDEOS = Remedy(
    "Run {} or {} first, or name other {}.",
    *(Stage("extract", Option("videos", "FOLDER")), Stage("import"), Option("features")),
)


@dataclass(frozen=True)
class Pair:
    """A clean annotation, and its video's features if there are any."""

    row: Annotation
    features: VideoFeatures | None
    # Among all the rows that were read, dropped ones included.
    position: int
    video: VideoFile | None = None

    @property
    def video_hashes(self) -> set[str]:
        """Short marks of its video, for a checkpoint to record: of its content, and of its name if it is imported."""
        ids = {self.features.video.id, self.features.stored.video_id} if self.features else set()
        return {id_[:_HASH_DIGITS] for id_ in ids}


@dataclass(frozen=True)
class Dataset:
    context: Context
    pairs: list[Pair]
    clamped: int = 0
    dropped: int = 0
    cache: TimelineCache = field(default_factory=TimelineCache)
    # For training, the hits that were judged wrong.
    wrong: Sequence[Pair] = ()

    @property
    def missing_videos(self) -> list[str]:
        return list(dict.fromkeys(pair.row.video for pair in self.pairs if pair.features is None))

    def features(self, index: int) -> VideoFeatures:
        features = self.pairs[index].features
        assert features is not None, "only pairs with features are read"
        return features

    def timeline(self, index: int, every_shot: bool = False) -> Timeline:
        features = self.features(index)
        every_shot = every_shot and bool(features.shots_fingerprint)
        return self.cache.get((features.identity, every_shot), lambda: features.load(every_shot))


def load_dataset(context: Context, files: Sequence[AnnotationFile], sets: Sequence[FeatureSet] | None) -> Dataset:
    """Find each row's video, extract what is missing, then clamp and drop as the field does, and say how it went.

    With no `sets` it finds only the videos' files, and with None nothing.
    """
    pairs: list[Pair] = []
    clamped = dropped = rows_before = 0
    for file in files:
        files_by_name, found = ({}, {}) if sets is None else _by_name(context, file, sets)
        file.check_times(duration_of := {name: own.duration_seconds for name, own in found.items()}.get)
        cleaned = clean(file.rows, duration_of)
        kept = zip(cleaned.rows, cleaned.positions, strict=True)
        pairs += [
            Pair(row, found.get(row.video), rows_before + position, files_by_name.get(row.video))
            for row, position in kept
        ]
        clamped, dropped = clamped + cleaned.clamped, dropped + len(cleaned.dropped)
        rows_before += len(file.rows)
        videos = {found[row.video].stored.key if row.video in found else row.video for row in cleaned.rows}
        report = f"{file.path}: {counted(len(cleaned.rows), 'pair')} in {counted(len(videos), 'video')}"
        if cleaned.clamped:
            report += f"; {cleaned.clamped:,} clamped to their video"
        if cleaned.dropped:
            places = some_of([f"[{row.place}]" for row in cleaned.dropped])
            report += f"; {len(cleaned.dropped):,} dropped as empty, reversed or past the video's end: {places}"
        context.progress.say(report + ".")
    if not pairs:
        raise InputError("No annotation lies inside its video. Are the times in seconds?")
    return Dataset(context, pairs, clamped, dropped)


def for_training(dataset: Dataset) -> Dataset:
    """The pairs that have features, clamped to what those cover, with each video's together."""
    pairs, progress = [], dataset.context.progress
    for pair in dataset.pairs:
        if pair.features:
            inside = clean([replace(pair.row, duration_seconds=pair.features.duration_seconds)]).rows
            pairs += [(pair.features.identity, replace(pair, row=row)) for row in inside]
    if missing := dataset.missing_videos:
        places = {pair.row.video: pair.row.place for pair in reversed(dataset.pairs)}
        progress.warn(
            f"Left out {counted(len(missing), 'video')}, not found or without features:"
            f" {some_of([f'{name} ({places[name]})' for name in missing])}."
        )
    if past_the_end := sum(pair.features is not None for pair in dataset.pairs) - len(pairs):
        progress.warn(f"Left out {counted(past_the_end, 'pair')} that lie past the end of their video's features.")
    return replace(dataset, pairs=[pair for _, pair in sorted(pairs, key=lambda item: item[0])])


def _by_name(
    context: Context, file: AnnotationFile, sets: Sequence[FeatureSet]
) -> tuple[dict[str, VideoFile], dict[str, VideoFeatures]]:
    imports = [features for features in sets if features.kind.imported or isinstance(features, JoinedSet)]
    videos = labelled_videos(context, file, imports, with_files=not (sets and all(own.kind.imported for own in sets)))
    pictured = with_picture(context, list(dict.fromkeys(videos.values())))
    by_id, failures = FeatureFinder(context).ensure(sets, pictured)
    for failure in failures:
        context.progress.warn(str(failure))
    found = {name: by_id[video.id] for name, video in videos.items() if video.id in by_id}
    imported = {name: own for name, own in found.items() if all(p.feature_set.kind.imported for p in parts_of(own))}
    return videos, found | _timed(context, file, imported)


def _timed(context: Context, file: AnnotationFile, imported: dict[str, VideoFeatures]) -> dict[str, VideoFeatures]:
    """Imported features over the durations that the labels give, or else the videos' files."""
    labelled = {row.video: row.duration_seconds for row in file.rows}
    if unknown := [name for name, own in imported.items() if not own.stored.duration_seconds and not labelled[name]]:
        with context.decoder() as decoder:
            for name, video in Library(context).locate(unknown, file.path.resolve().parent).items():
                with suppress(VideoError):
                    labelled[name] = decoder.probe(video.path).duration_seconds
    timed = {name: own.lasting(labelled[name]) for name, own in imported.items()}
    if unknown := [name for name, own in timed.items() if not own.duration_seconds]:
        raise InputError(
            f"Nothing tells how long these videos are: {some_of(unknown)}.",
            Remedy("Import them with {}, or put the videos beside the annotations.", Option("stride", "SECONDS")),
        )
    if at_odds := [name for name, own in timed.items() if labelled[name] not in (None, own.duration_seconds)]:
        context.progress.warn(
            f"For {some_of(at_odds)}, the rows times the stride are far from the labelled duration.",
            Remedy("If the rows' rate varies, import them without {}.", Option("stride")),
        )
    # For later commands, which are given no annotations.
    learnt: dict[str, dict[str, float]] = {}
    for own in (part for each in timed.values() for part in parts_of(each)):
        if not own.stored.duration_seconds:
            learnt.setdefault(own.feature_set.durations_choice, {})[own.stored.key] = own.duration_seconds
    for choice, durations in learnt.items():
        context.workspace.remember(choice, (context.workspace.recall(choice) or {}) | durations)
    return timed
