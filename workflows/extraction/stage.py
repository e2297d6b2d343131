"""The extract stage: choose the videos and the recipe, and bring every track up to date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from extractors.backbones import ensure_weights, resolve_recipe
from extractors.errors import DownloadError, Option, Remedy
from extractors.recipe import Recipe
from workflows.extraction.picture import Extraction, extract_videos
from workflows.extraction.tracks import TrackChoice, extract_tracks, remember_track_choice
from workflows.features.store import FeatureKind, FeatureSet, last_recipe
from workflows.library.library import Library
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError

FIRST_BACKBONE = "c3d"
ZERO_SHOT_BACKBONE = "siglip2"
NAME_VIDEOS = Remedy("Say where they are, with {}.", Option("videos", "FOLDER"))
_AS_REMEMBERED = TrackChoice()


@dataclass(frozen=True)
class RecipeChoice:
    """What a user said about the recipe. What they left out comes from the last extract, or the backbone."""

    backbone: str | None = None
    stride_seconds: float | None = None
    layer: str | None = None
    channel_order: str | None = None


def extract(
    context: Context,
    sources: Sequence[Path],
    choice: RecipeChoice,
    shard: tuple[int, int] | None = None,
    tracks: TrackChoice = _AS_REMEMBERED,
) -> Extraction:
    workspace, compute = context.workspace, context.compute
    if not (sources := sources or workspace.recall_paths("sources")):
        raise InputError(workspace.lost_paths_note("sources") + "No videos were named.", NAME_VIDEOS)
    remember_track_choice(workspace, tracks)
    videos, unreadable = Library(context).add(sources, shard)
    recipe = choose_recipe(context, choice)
    if not (workspace.features / recipe.id).is_dir():
        ensure_weights(recipe, compute.weights_for(workspace, recipe))
    FeatureSet(workspace, FeatureKind.of(recipe)).create()
    # Before the work, so that a bare command goes on with the same recipe after a crash.
    workspace.remember("features", recipe.id)
    compute.remember_weights(workspace, recipe)
    result = extract_videos(context, recipe, videos)
    counts, failures = extract_tracks(context, videos)
    # A video that can't be read at all is listed once.
    listed = {failure.video for failure in result.failed}
    failures = [failure for failure in failures if failure.video not in listed]
    return replace(result, failed=(*unreadable, *result.failed, *failures), tracks=counts)


def choose_recipe(context: Context, choice: RecipeChoice) -> Recipe:
    workspace, compute = context.workspace, context.compute
    if choice.backbone:
        return _resolve(choice.backbone, choice, compute.weights)
    if last := last_recipe(workspace):
        if choice == RecipeChoice() and compute.weights is None:
            return last
        same_weights = compute.weights is None
        merged = RecipeChoice(
            stride_seconds=choice.stride_seconds or last.sampling.stride_seconds,
            layer=choice.layer or last.layer,
            channel_order=choice.channel_order or (last.channel_order if same_weights else None),
        )
        return _resolve(last.backbone, merged, compute.weights_for(workspace, last))
    try:
        recipe = _resolve(FIRST_BACKBONE, choice, compute.weights)
        ensure_weights(recipe, compute.weights)
        return recipe
    except DownloadError as error:
        if choice.layer or choice.channel_order:
            raise
        context.progress.warn(
            f"{error.reason.splitlines()[0]} Using {ZERO_SHOT_BACKBONE} instead.",
            Remedy(
                "For C3D, get a Sports-1M checkpoint (see docs/backbones.md) and pass {} and {}.",
                *(Option("backbone", "c3d"), Option("weights", "FILE")),
            ),
        )
        return _resolve(ZERO_SHOT_BACKBONE, choice, None)


def _resolve(backbone: str, choice: RecipeChoice, weights: Path | None) -> Recipe:
    return resolve_recipe(
        backbone,
        weights=weights,
        stride_seconds=choice.stride_seconds,
        layer=choice.layer,
        channel_order=choice.channel_order,
    )
