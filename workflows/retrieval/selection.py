"""The one rule for which model answers, and the models that have been loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from extractors.backbones import ensure_weights, resolve_recipe
from extractors.errors import ExtractorError, Option, Remedy, Stage
from extractors.recipe import Recipe
from grounding.codes import code_key
from workflows.extraction.finding import FeatureFinder, named_features
from workflows.extraction.stage import ZERO_SHOT_BACKBONE
from workflows.features.store import FeatureKind, FeatureSet, last_recipe
from workflows.options import SearchOptions
from workflows.retrieval.localizer import Localizer
from workflows.retrieval.models import ImageModel, LoadedModel, TrainedModel, ZeroShotModel, zero_shot_name
from workflows.runs.checkpoints import StoredRun, find_run, list_runs
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder, stamp
from workflows.workspace.progress import counted
from workflows.workspace.videos import VideoFile

_MOST_RUNS_NAMED = 3
_MOST_LOADED = 3

# The checkpoints of some runs of codes.
CodeRuns = tuple[Path, ...]


@dataclass(frozen=True, eq=False)
class Selection:
    # None for zero-shot.
    run: StoredRun | None
    kind: FeatureKind
    # Where its rows may come from, in order of preference.
    sets: list[FeatureSet]
    passed_over: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        return self.run.metadata.name if self.run else zero_shot_name(self.kind)

    def why_not(self, video: VideoFile) -> tuple[str, Remedy | None]:
        """Why a video has no rows for this model."""
        if video.only_named:
            return f"{video.path} is only in imported features that {self.name} can't read: it reads {self.kind}.", None
        if self.kind.recipe is None:
            cause = f"{self.name} was trained on {self.kind}, so it can't read a raw video such as {video.path}."
            return cause, Remedy("Name a video of that import, or use {}.", Option("zero_shot", True))
        if not video.is_on_disk:
            return f"{video.path} has gone, and has no {self.kind}.", None
        return f"{video.path} has no features for {self.name} yet.", Remedy("Extract them first.")


def select_model(
    finder: FeatureFinder,
    options: SearchOptions,
    videos: Sequence[VideoFile],
    for_search: bool = False,
    knowing: CodeRuns = (),
) -> Selection:
    """The named run. Else, of zero-shot and the runs that validation showed to be good, whichever reads most videos.

    Among equals a newer run comes first, and zero-shot last. Other runs answer only when none of those reads any video.
    A run that can't judge relevance is one of those others in a search, once zero-shot has features to search.
    So is a run of codes, unless it is among those `knowing` the query, which come first.
    """
    context = finder.context
    named = named_features(context, options.features) if options.features else None
    if options.run:
        selection = _named_run(finder, run := find_run(context.workspace, str(options.run)), named)
        if not run.metadata.codes or run.path in knowing:
            return selection
        if sentences := run.sentences:
            return _named_run(finder, sentences, named)
        return replace(selection, run=None) if selection.kind.has_text_encoder else selection
    zero_shot = _zero_shot(finder, named, videos)
    runs, damaged = ([], {}) if options.zero_shot or options.image else list_runs(context.workspace)
    for error in damaged.values():
        context.progress.warn(error, Remedy("Running the same {} again mends it.", Stage("train")))
    runs = [each for run in runs for each in (run, run.sentences) if each and each.metadata.finished_at]
    trained = [_of_run(finder, run, named) for run in sorted(runs, key=lambda run: run.path not in knowing)]
    if not trained:
        return zero_shot

    reasons = {each: each.run.metadata.shortcoming for each in trained if each.run}
    of_other_codes = [each for each in trained if each.run and each.run.metadata.codes and each.run.path not in knowing]
    reasons |= dict.fromkeys(of_other_codes, "knows only its codes")
    if for_search and zero_shot.kind.has_text_encoder and finder.find(zero_shot.sets, videos):
        unfit = (each for each in trained if each.run and not each.run.metadata.judges_relevance)
        reasons |= {each: reasons[each] or "can't judge which video holds a query" for each in unfit}
    reach = {each: _reach(finder, each, videos, named) for each in (*trained, zero_shot)}
    while True:
        trusted = max((each for each in reach if not reasons.get(each)), key=reach.__getitem__, default=zero_shot)
        best = trusted if reach[trusted] or not any(reach.values()) else max(reach, key=reach.__getitem__)
        if not reach[best] or (problem := _missing_backbone(finder, best, videos)) is None:
            break
        reach[best], reasons[best] = 0, f"lacks its backbone: {problem.rstrip('.')}"
    passed_over = []
    for each in trained[: trained.index(best)] if best.run else trained:
        reads = f"can read only {reach[each]:,} of the {counted(len(videos), 'video')}"
        if each not in of_other_codes:
            passed_over.append((each.name, reasons[each] or (reads if reach[each] else "can't read these features")))
    for name, reason in passed_over[:_MOST_RUNS_NAMED]:
        context.progress.say(
            f"Passing over the run {name}, which {reason}.", Remedy("{} takes it.", Option("run", name))
        )
    if len(passed_over) > _MOST_RUNS_NAMED:
        context.progress.say(f"And over {counted(len(passed_over) - _MOST_RUNS_NAMED, 'older run')}.")
    if best.run and reasons[best]:
        context.progress.warn(f"The run {best.name} {reasons[best]}, but nothing else can read this.")
    return replace(best, passed_over=tuple(passed_over))


class Codebook:
    """The runs of codes that may answer with these options. Queries that the same runs know get the same model."""

    def __init__(self, workspace: WorkspaceFolder, options: SearchOptions) -> None:
        runs = [] if options.zero_shot or options.image or options.run else list_runs(workspace)[0]
        runs += [find_run(workspace, str(options.run))] if options.run else []
        self._keys = {run.path: set(map(code_key, run.metadata.codes)) for run in runs if run.metadata.codes}
        self.runs: CodeRuns = tuple(self._keys)

    def knowing(self, query: str) -> CodeRuns:
        return tuple(path for path, keys in self._keys.items() if code_key(query) in keys)


def check_reads_imports(finder: FeatureFinder, selection: Selection, videos: Sequence[VideoFile]) -> None:
    """Labelled videos that are there as imports, which zero-shot can't read, must not be reported as not found."""
    if videos and not selection.run and all(v.only_named for v in videos) and not finder.find(selection.sets, videos):
        remedy = Remedy("If its rows are exactly a backbone's, import them again with {}.", Option("recipe"))
        raise InputError(selection.why_not(videos[0])[0], remedy)


class Localizers:
    """Keeps the last few models loaded."""

    def __init__(self) -> None:
        self._loaded: dict[object, Localizer] = {}

    def get(self, context: Context, selection: Selection | None, image: bool = False) -> Localizer:
        """Without a selection, one that doesn't search the picture."""

        def load() -> LoadedModel | None:
            if selection is None:
                return None
            return (
                TrainedModel.load(context, run)
                if run
                else (ImageModel if image else ZeroShotModel)(context, selection.kind)
            )

        run, compute = selection.run if selection else None, context.compute
        model = (run.path, run.path.stat().st_mtime_ns, run.metadata.name) if run else selection and selection.kind
        calibrated = sorted(stamp(path.stat()) for path in context.workspace.root.glob("calibration/*.json"))
        key = model, image, compute.device, compute.weights, str(context.workspace.frame_rates()), *calibrated
        localizer = self._loaded.pop(key, None) or Localizer(context, load())
        self._loaded = dict(list(self._loaded.items())[1 - _MOST_LOADED :]) | {key: localizer}
        return localizer


def _named_run(finder: FeatureFinder, run: StoredRun, named: FeatureSet | None) -> Selection:
    kind = run.metadata.features
    if run.metadata.finished_at is None:
        finder.context.progress.say(
            f"{run.metadata.name} has not finished training. This is its best checkpoint so far."
        )
    if named and not named.kind.stands_in_for(kind):
        raise InputError(f"The model reads {kind} ({kind.id}), and can't read {named.kind} ({named.kind.id}).")
    if not (selection := _of_run(finder, run, named)).sets:
        raise InputError(
            f"{selection.name} was trained on {kind}, which this workspace lacks, and it can't read a raw video.",
            Remedy("Run {}.", Stage("import", Option("name", kind.name))),
        )
    return selection


def _of_run(finder: FeatureFinder, run: StoredRun, named: FeatureSet | None) -> Selection:
    return Selection(run, run.metadata.features, _named_first(finder.readable_as(run.metadata.features), named))


def _zero_shot(finder: FeatureFinder, named: FeatureSet | None, videos: Sequence[VideoFile]) -> Selection:
    """With the text encoder whose rows most of the videos have, at any stride. Of equals, that of the last extract."""
    if named:
        return Selection(None, named.kind, _named_first(finder.readable_as(named.kind), named))
    workspace = finder.context.workspace
    last = [FeatureKind.of(recipe) for recipe in [last_recipe(workspace)] if recipe]
    usual = FeatureKind.of(resolve_recipe(ZERO_SHOT_BACKBONE))
    by_encoder: dict[str, list[FeatureSet]] = {}
    for kind in (*last, usual, *(features.kind for features in finder.sets)):
        if kind.recipe and kind.has_text_encoder:
            sets = by_encoder.setdefault(_at_any_stride(kind.recipe), [])
            sets += [new for new in finder.readable_as(kind) if new.kind.id not in [old.kind.id for old in sets]]
    encoders = [sorted(sets, key=lambda features: features.kind.imported) for sets in by_encoder.values()]
    best = max(encoders, key=lambda sets: len(finder.find(sets, videos))) if len(encoders) > 1 else encoders[0]
    return Selection(None, best[0].kind, best)


def _at_any_stride(recipe: Recipe) -> str:
    return recipe.model_copy(update={"sampling": recipe.sampling.model_copy(update={"stride_seconds": 1.0})}).id


def _named_first(sets: list[FeatureSet], named: FeatureSet | None) -> list[FeatureSet]:
    return sorted(sets, key=lambda features: named is None or features.kind.id != named.kind.id)


def _reach(finder: FeatureFinder, selection: Selection, videos: Sequence[VideoFile], named: FeatureSet | None) -> int:
    """How many of the videos it has rows for, or could get them."""
    if (named and not named.kind.stands_in_for(selection.kind)) or not (
        selection.run or selection.kind.has_text_encoder
    ):
        return 0
    extractable = {video.id for video in videos if selection.kind.recipe and video.is_on_disk}
    return len(extractable) + len(
        finder.find(selection.sets, [video for video in videos if video.id not in extractable])
    )


def _missing_backbone(finder: FeatureFinder, selection: Selection, videos: Sequence[VideoFile]) -> str | None:
    """Why the weights that it needs can't be found or downloaded."""
    context, recipe = finder.context, selection.kind.recipe
    if recipe is None or not context.compute.may_extract:
        return None
    found = finder.find(selection.sets, videos)
    try:
        if selection.run is None or any(video.id not in found and video.is_on_disk for video in videos):
            ensure_weights(recipe, context.compute.weights_for(context.workspace, recipe))
    except ExtractorError as error:
        return error.reason.splitlines()[0]
    return None
