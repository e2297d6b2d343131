"""Which videos a search looks through, and where their rows come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from grounding.samples import Timeline
from workflows.features.loading import Source, extracted_sources, imported_source, load_timeline
from workflows.features.store import FeatureKind, FeatureSet, feature_sets, usable
from workflows.library.names import match_names
from workflows.library.scan import Failure, VideoFile
from workflows.workspace.context import Context
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import counted, some_of


@dataclass(frozen=True)
class Item:
    """A video with rows. For imported rows, `video` is the file of that name if there is one."""

    video: VideoFile
    features: FeatureSet
    source: Source

    @property
    def key(self) -> str:
        recipe = self.features.kind.recipe
        return fingerprint(recipe.id if recipe else self.features.kind.id, self.source.identity)

    @property
    def file(self) -> Path | None:
        return Path(self.video.path) if self.video.size_bytes else None

    def timeline(self, context: Context) -> Timeline:
        return load_timeline(context, self.features, self.source)


def gather(
    context: Context, kind: FeatureKind, videos: Sequence[VideoFile], with_other_imports: bool, may_extract: bool = True
) -> tuple[list[Item], list[Failure]]:
    """`videos` as a model of this kind reads them: by their own rows, an import's of that name, or newly extracted."""
    own = FeatureSet(context.workspace, FeatureKind.of(kind.recipe)) if kind.recipe else None
    stored = own.stored() if own else {}
    items: dict[str, Item] = {}
    for features in feature_sets(context.workspace):
        if features.kind.imported and features.kind.stands_in_for(kind):
            sources = _imported_sources(context, features)
            files = match_names(sources, videos)
            for name, source in sources.items():
                video = files.get(name, source.video)
                if (name in files or with_other_imports) and not usable(stored, video.id, context.compute.fast):
                    items.setdefault(video.id, Item(video, features, source))
    if borrowed := [item.video.path for item in items.values() if item.file]:
        context.progress.say(f"Using imported features for {counted(len(borrowed), 'video')} of the same name.")
    if own is None:
        return list(items.values()), []
    rest = {video.id: video for video in reversed(videos) if video.id not in items}
    wanted = [video for video in rest.values() if may_extract or usable(stored, video.id, context.compute.fast)]
    by_id, failures = extracted_sources(context, own, wanted)
    return [*items.values(), *(Item(source.video, own, source) for source in by_id.values())], failures


def _imported_sources(context: Context, features: FeatureSet) -> dict[str, Source]:
    durations = context.workspace.recall(features.durations_choice) or {}
    found = {stored.video: imported_source(stored, durations.get(key)) for key, stored in features.stored().items()}
    if timeless := [name for name, source in found.items() if source is None]:
        context.progress.say(
            f"Left out, since nothing tells their duration (import with --stride): {some_of(timeless)}."
        )
    return {name: source for name, source in found.items() if source}
