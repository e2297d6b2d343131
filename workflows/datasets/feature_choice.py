"""Which features a command reads when it is given annotations."""

from collections.abc import Sequence

from extractors.backbones import resolve_recipe
from extractors.errors import DownloadError, ExtractorError
from grounding.annotations import AnnotationFile
from workflows.datasets.dataset import coverage, library
from workflows.features.store import FeatureKind, FeatureSet, feature_sets, find_feature_set
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


def named_features(context: Context, name: str) -> FeatureSet:
    """The set that `--features` means. A backbone's need not have been extracted yet."""
    if found := find_feature_set(context.workspace, name):
        return found
    try:
        return FeatureSet(context.workspace, FeatureKind.of(resolve_recipe(name, weights=context.compute.weights)))
    except DownloadError:
        raise
    except ExtractorError as error:
        here = ", ".join(dict.fromkeys(found.kind.name for found in feature_sets(context.workspace))) or "none"
        raise InputError(f"There are no features called {name!r}; the workspace has {here}.\n{error}") from error


def best_covering(context: Context, sets: Sequence[FeatureSet], files: Sequence[AnnotationFile]) -> FeatureSet | None:
    """Of these sets, the one with the most of the annotations' videos; of equals, the first. None if none has any."""
    videos = library(context) if any(not features.kind.imported for features in sets) else []
    counts = [coverage(features, files, videos) for features in sets]
    return sets[counts.index(max(counts))] if any(counts) else None


def features_for(context: Context, kind: FeatureKind, name: str | None, files: Sequence[AnnotationFile]) -> FeatureSet:
    """A set that a model of this kind can read: the named one, the one that has the videos, or one to extract."""
    if name:
        features = named_features(context, name)
        if not features.kind.stands_in_for(kind):
            raise InputError(f"The model reads {kind}, and can't read {features.kind}.")
        return features
    readable = [features for features in feature_sets(context.workspace) if features.kind.stands_in_for(kind)]
    if found := best_covering(context, sorted(readable, key=lambda features: features.kind != kind), files):
        return found
    if kind.recipe:
        return FeatureSet(context.workspace, FeatureKind.of(kind.recipe))
    if not readable:
        raise InputError(f"The model reads {kind}, which this workspace lacks. Import them with --name {kind.name}.")
    return readable[0]
