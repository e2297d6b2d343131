"""Which videos to extract, and by which recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from extractors.backbones import ensure_weights, resolve_recipe
from extractors.errors import DownloadError, Option, Remedy
from extractors.recipe import Recipe
from workflows.features.extraction.frame_rates import state_frame_rate
from workflows.features.extraction.stage import Extraction, extract_videos
from workflows.features.store import FeatureKind, FeatureSet, feature_sets
from workflows.features.tracks import TrackChoice, extract_tracks, remember_track_choice, remembered_tracks
from workflows.library.scan import Failure, VideoFile, find_videos, identify, share_of
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder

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
    videos, unreadable = scan_sources(context, sources, shard)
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


def scan_sources(
    context: Context, sources: Sequence[Path], shard: tuple[int, int] | None = None
) -> tuple[list[VideoFile], list[Failure]]:
    """The videos in these files and folders, which the workspace remembers from now on."""
    workspace = context.workspace
    files, unlisted = find_videos(sources, context.progress, with_audio="speech" in remembered_tracks(workspace))
    if not files:
        cause = f" {unlisted[0].error}" if unlisted else ""
        raise InputError(f"There are no video files in {', '.join(map(str, sources))}.{cause}")
    workspace.create()
    workspace.remember_paths("sources", [source.resolve() for source in sources], add=True)
    videos, unreadable = identify(workspace, share_of(files, *shard) if shard else files, context.progress)
    state_frame_rate(context, videos)
    return videos, [*unlisted, *unreadable]


def rescan(context: Context) -> list[Failure]:
    """Take in the files that have been added to the library's folders, or renamed there."""
    with_audio = "speech" in remembered_tracks(context.workspace)
    files, unlisted = find_videos(context.workspace.recall_paths("sources"), with_audio=with_audio)
    return [*unlisted, *identify(context.workspace, files, context.progress)[1]]


def last_recipe(workspace: WorkspaceFolder) -> Recipe | None:
    """That of the last `extract`."""
    last = workspace.recall("features")
    return next((found.kind.recipe for found in feature_sets(workspace) if found.kind.id == last), None)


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
