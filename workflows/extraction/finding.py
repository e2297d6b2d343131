"""Finding videos' features, and extracting those that are missing or damaged."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from extractors.backbones import resolve_recipe
from extractors.errors import DownloadError, ExtractorError, Option, Remedy, Stage
from workflows.extraction.misread import drop_misread
from workflows.extraction.picture import extract_videos
from workflows.features.joining import JOINER, JoinedKind, JoinedSet
from workflows.features.loading import VideoFeatures
from workflows.features.store import (
    FeatureFile,
    FeatureKind,
    FeatureSet,
    feature_sets,
    find_feature_set,
    imported_videos,
    usable,
)
from workflows.library.library import Library
from workflows.library.names import match_names
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, PipelineError
from workflows.workspace.progress import some_of
from workflows.workspace.videos import Failure, VideoFile

# The parts of a join may differ in length by this share, or by a few rows, before a wrong stride is suspected.
_MOST_DISAGREEMENT = 0.1
_SLACK_ROWS = 2


class FeatureFinder:
    """One request's view of the workspace: it lists the library and each feature set at most once."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.sets = feature_sets(context.workspace)
        self.imports = [features for features in self.sets if features.kind.imported]
        self._stored: dict[str, dict[str, FeatureFile]] = {}
        self._imported: dict[str, dict[str, VideoFeatures]] = {}

    @cached_property
    def library(self) -> list[VideoFile]:
        return Library(self.context).videos()

    def readable_as(self, kind: FeatureKind) -> list[FeatureSet]:
        """The sets that a model of this kind can read. First is its recipe's own, which may still be empty."""
        if isinstance(kind, JoinedKind):
            sources = [sorted(self.readable_as(part), key=lambda own: own.kind != part) for part in kind.parts]
            imported = all(own.kind.imported for sets in sources for own in sets)
            return [JoinedSet(self.context.workspace, kind.model_copy(update={"imported": imported}), sources)]
        own = [FeatureSet(self.context.workspace, FeatureKind.of(kind.recipe))] if kind.recipe else []
        imports = [features for features in self.imports if features.kind.stands_in_for(kind)]
        return own + sorted(imports, key=lambda features: features.kind != kind)

    def only_imported(self) -> list[VideoFile]:
        """The imported videos that have no file in the library."""
        found = (each.video for features in self.imports for each in self._of_import(features).values())
        return list(dict.fromkeys(video for video in found if video.only_named))

    def find(self, sets: Sequence[FeatureSet], videos: Sequence[VideoFile]) -> dict[str, VideoFeatures]:
        """By id, each video's features in the first set that has them: extracted ones by content, imports by name."""
        found: dict[str, VideoFeatures] = {}
        for features in sets:
            lacking = [video for video in videos if video.id not in found]
            if lacking and isinstance(features, JoinedSet):
                found |= features.join([self.find(sources, lacking) for sources in features.sources])
            elif lacking:
                found |= (self._in_import if features.kind.imported else self._in_extracted)(features, lacking)
        return found

    def ensure(
        self, sets: Sequence[FeatureSet], videos: Sequence[VideoFile], verify: bool = True
    ) -> tuple[dict[str, VideoFeatures], list[Failure]]:
        """As `find`, after extracting what is missing. `verify` reads each file, and redoes a damaged one.

        In a read-only workspace, one video's features are kept temporarily.
        """
        if sets and isinstance(sets[0], JoinedSet):
            return self._ensure_joined(sets[0], videos, verify)
        if drop_misread(self.context, [features for features in sets if not features.kind.imported], videos):
            self._stored.clear()
        context, found = self.context, self.find(sets, videos)
        if verify:
            found = {id_: own for id_, own in found.items() if not self._discard_if_damaged(own)}
        imported = [own.video for own in found.values() if own.feature_set.kind.imported]
        if borrowed := [video.path for video in imported if not video.only_named]:
            context.progress.say(f"Using the imported features of the same name for {some_of(borrowed, 2)}.")
        lacking = [video for video in videos if video.id not in found and video.is_on_disk]
        if not (lacking and context.compute.may_extract and (target := self.extraction_target(sets))):
            return found, []
        assert target.kind.recipe is not None, "an extracted set has a recipe"
        failures = extract_videos(context, target.kind.recipe, lacking, must_keep=len(videos) > 1).failed
        self._stored.pop(target.kind.id, None)
        return found | self.find([target], lacking), list(failures)

    def extraction_target(self, sets: Sequence[FeatureSet]) -> FeatureSet | None:
        """Of several strides, that of most videos, so that a trial with one video doesn't decide for the rest."""
        targets = [features for features in sets if not (features.kind.imported or isinstance(features, JoinedSet))]
        if len(targets) > 1:
            return max(targets, key=lambda features: len(self._listing(features)))
        return next(iter(targets), None)

    def _ensure_joined(
        self, joined: JoinedSet, videos: Sequence[VideoFile], verify: bool
    ) -> tuple[dict[str, VideoFeatures], list[Failure]]:
        for part, sources in zip(joined.kind.parts, joined.sources, strict=True):
            if not sources:
                raise InputError(
                    f"The model reads {joined.kind}, and this workspace lacks {part}.",
                    Remedy("Run {}.", Stage("import", Option("name", part.name))),
                )
        parts, failures = zip(*(self.ensure(sources, videos, verify) for sources in joined.sources), strict=True)
        found = joined.join(parts)
        if at_odds := [own.video.path for id_, own in found.items() if _disagree([part[id_] for part in parts])]:
            self.context.progress.warn(
                f"The joined features differ in duration for {some_of(at_odds)}.",
                Remedy("Check the {} of each import.", Option("stride")),
            )
        return found, list({failure.video: failure for each in failures for failure in each}.values())

    def _listing(self, features: FeatureSet) -> dict[str, FeatureFile]:
        if features.kind.id not in self._stored:
            self._stored[features.kind.id] = features.stored()
        return self._stored[features.kind.id]

    def _in_extracted(self, features: FeatureSet, videos: Sequence[VideoFile]) -> dict[str, VideoFeatures]:
        fast, found = self.context.compute.fast, dict[str, VideoFeatures]()
        listing = self._listing(features) if len(videos) > 1 else None
        for video in videos:
            own = features.find(video.id, fast) if listing is None else usable(listing, video.id, fast)
            if own:
                found.setdefault(video.id, VideoFeatures(video, features, own, own.duration_seconds or 0.0))
        return found

    def _in_import(self, features: FeatureSet, videos: Sequence[VideoFile]) -> dict[str, VideoFeatures]:
        by_key = self._of_import(features)
        by_file = {own.video.id: own for own in by_key.values()}
        names = [video.path for video in videos if video.only_named and video.id not in by_key]
        others = match_names(names, imported_videos(self._listing(features))) if names else {}
        keys = {name: video.id for name, video in others.items()}
        found = ((video.id, by_key.get(keys.get(video.path, video.id)) or by_file.get(video.id)) for video in videos)
        return {id_: own for id_, own in found if own}

    def _of_import(self, features: FeatureSet) -> dict[str, VideoFeatures]:
        """All of an import's videos, by key."""
        if features.kind.id not in self._imported:
            stored = self._listing(features)
            files = match_names((entry.video for entry in stored.values()), self.library, strict=False)
            durations = self.context.workspace.recall(features.durations_choice) or {}
            self._imported[features.kind.id] = {
                video.id: VideoFeatures(files.get(video.path, video), features, stored[video.id], 0.0).lasting(
                    durations.get(video.id)
                )
                for video in imported_videos(stored)
            }
        return self._imported[features.kind.id]

    def _discard_if_damaged(self, own: VideoFeatures) -> bool:
        if not own.feature_set.is_damaged(own.stored.key):
            return False
        with suppress(OSError):  # A damaged file counts as missing, even where it can't be deleted.
            own.feature_set.remove(own.stored.key)
        cause = f"The features of {own.video.path} are damaged"
        if own.feature_set.kind.imported:
            raise PipelineError(
                f"{cause}.", Remedy("Run the same {} again: it redoes only this video.", Stage("import"))
            )
        if not own.video.is_on_disk:
            raise PipelineError(f"{cause}, and the video is gone.", Remedy("Run {} where it is now.", Stage("extract")))
        self.context.progress.warn(f"{cause}, and are extracted again.")
        self._stored.pop(own.feature_set.kind.id, None)
        return True


def named_features(context: Context, name: str) -> FeatureSet:
    """By an import's name, a set's id, or a backbone's name, which need not have been extracted yet; or a join."""
    if found := find_feature_set(context.workspace, name):
        return found
    model_folder = name.partition(":")[2]
    if JOINER in name and not (JOINER in model_folder and Path(model_folder).is_dir()):
        parts = [named_features(context, part) for part in name.split(JOINER)]
        if len({part.kind.id for part in parts}) < len(parts):
            raise InputError(f"{name!r} joins a feature set with itself.")
        kind = JoinedKind.joining([part.kind for part in parts])
        return JoinedSet(context.workspace, kind, [[part] for part in parts])
    try:
        return FeatureSet(context.workspace, FeatureKind.of(resolve_recipe(name, weights=context.compute.weights)))
    except DownloadError:
        raise
    except ExtractorError as error:
        here = ", ".join(dict.fromkeys(found.kind.name for found in feature_sets(context.workspace))) or "none"
        raise InputError(
            f"There are no features called {name!r}; the workspace has {here}.\n{error.reason}", error.remedy
        ) from error


def _disagree(parts: Sequence[VideoFeatures]) -> bool:
    durations = [(part.duration_seconds, part.stored.row_count) for part in parts if part.duration_seconds]
    slack = max((seconds * max(_MOST_DISAGREEMENT, _SLACK_ROWS / rows) for seconds, rows in durations), default=0.0)
    return bool(durations) and max(durations)[0] - min(durations)[0] > slack
