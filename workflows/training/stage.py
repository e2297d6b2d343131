"""The train stage: find the run that a plan belongs to, and train it unless it is finished."""

import dataclasses
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from extractors.errors import DamagedFileError, Option, Remedy
from extractors.storage.downloads import file_sha256
from workflows.datasets.dataset import Dataset
from workflows.retrieval.scoring import fixed_span_of
from workflows.runs.checkpoints import (
    CHECKPOINT_FILE,
    FORMAT_VERSION,
    RESUME_FILE,
    SEED_SUFFIX,
    SENTENCES_FOLDER,
    RunMetadata,
    StoredRun,
    is_whole,
    list_runs,
)
from workflows.runs.tensor_files import read_about
from workflows.training.loop import Training
from workflows.training.metrics_log import MetricsLog
from workflows.training.plan import Plan, TrainingRequest, make_plan
from workflows.training.prepare import prepare, word_vectors_fingerprint
from workflows.training.prepare_codes import prepare_codes
from workflows.training.ranks import Ranks, join_ranks
from workflows.training.validation import HeldOut, Split, validated
from workflows.workspace.claims import locked
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, PipelineError
from workflows.workspace.folder import check_name, fingerprint
from workflows.workspace.progress import SILENT, counted

_MAY_RISE = ("epochs", "patience")
_FOLDS_FOLDER = "folds"


def train(context: Context, requests: Sequence[TrainingRequest]) -> Iterator[tuple[StoredRun, bool]]:
    """Each run, and whether it was finished before. Under torchrun, only the first rank has anything to report."""
    for request in requests:
        if request.run:
            check_name(request.run, "a run")
    with join_ranks(context.compute.device) as ranks:
        context = context if ranks.is_first else replace(context, progress=SILENT)
        yield from filter(None, (_finish_run(context, request, ranks) for request in requests))


def _finish_run(context: Context, request: TrainingRequest, ranks: Ranks) -> tuple[StoredRun, bool] | None:
    """A run of codes is followed by one for the sentences among its labels, in a folder inside its own."""
    with ExitStack() as stack:
        with ranks.first_one_first():
            plan = make_plan(context, request)
        metadata = _new_metadata(plan)
        metadata.name = request.run or _default_name(context, plan.preset, metadata)
        folder = context.workspace.runs / metadata.name
        if plan.parent and plan.parent.run.path.resolve().parent == folder.resolve():
            raise InputError(
                "A run can't replace the one that it starts from.", Remedy("Name another {}.", Option("run"))
            )
        was_finished = False
        if ranks.is_first:
            context.workspace.create()
            try:
                stack.enter_context(
                    locked(context.workspace.claims, f"run.{metadata.name.replace('/', '.')}", wait=False)
                )
            except TimeoutError:
                raise PipelineError(
                    f"Another command is training {metadata.name} now.",
                    Remedy("Wait for it, or name another {}.", Option("run")),
                ) from None
            was_finished = _is_finished(folder, metadata, request.overwrite)
        if not ranks.from_first(was_finished):
            _train(context, plan, metadata, ranks, MetricsLog(folder, request.tensorboard))
        if plan.sentences:
            shared = {key: value for key, value in request.changes.items() if key in ("seed", "glove")}
            name = f"{metadata.name}/{SENTENCES_FOLDER}"
            _finish_run(context, replace(request, run=name, preset=None, changes=shared, finds_codes=False), ranks)
        if not ranks.is_first:
            return None
        _record(context, plan, metadata)
        return StoredRun.at(folder / CHECKPOINT_FILE), was_finished


def for_each_seed(request: TrainingRequest, seeds: Sequence[int]) -> list[TrainingRequest]:
    """A named run becomes NAME-seed1 and so on."""
    if "seed" in request.changes:
        raise InputError("The seed is given twice.", Remedy("Choose {} or {}.", Option("seed"), Option("seeds")))
    if not seeds or len(set(seeds)) < len(seeds) or not all(isinstance(seed, int) and seed >= 0 for seed in seeds):
        raise InputError(f"Seeds are different whole numbers from 0, such as 1, 2 and 3, not {list(seeds)}.")
    names = [request.run and check_name(f"{request.run}{SEED_SUFFIX}{seed}", "a run") for seed in seeds]
    return [
        replace(request, run=name, changes={**request.changes, "seed": seed})
        for name, seed in zip(names, seeds, strict=True)
    ]


def _train(context: Context, plan: Plan, metadata: RunMetadata, ranks: Ranks, log: MetricsLog) -> None:
    folder, manifest = context.workspace.runs / metadata.name, context.workspace.manifest

    def start(context: Context, folder: Path, split: Split, log: MetricsLog) -> Training:
        with ranks.first_one_first():
            given = context, metadata.features, *split, plan.settings, plan.parent
            data = prepare_codes(*given, plan.codes) if plan.codes else prepare(*given)
        metadata.sizes = dataclasses.asdict(data.sizes)
        return Training(folder, metadata.model_copy(), plan.settings, data, ranks, log, context)

    context.progress.say(
        f"Training {metadata.name} ({plan.preset}) on {counted(metadata.training_pairs, 'pair')}, for up to"
        f" {counted(plan.settings.training.epochs, 'epoch')} on {ranks.device}, from {metadata.features}."
    )
    if ranks.is_first:
        manifest.record("train", metadata.name, "running", _identity(metadata))
    try:
        held_out = []
        with (context.progress if plan.folds else SILENT).task("Cross-validating", len(plan.folds), "folds") as advance:
            for number, (training, validation) in enumerate(plan.folds, 1):
                # A fold doesn't see its validation set, so that no checkpoint is chosen by it.
                own = folder / _FOLDS_FOLDER / f"{_identity(metadata)[:8]}-{number}-of-{len(plan.folds)}"
                fold = start(
                    replace(context, progress=SILENT), own, (training, plan.validation), MetricsLog(own, False)
                )
                held_out.append(HeldOut(validation, fold.run(), fixed_span_of(training.pairs)))
                advance(1)
        whole = start(context, folder, (plan.training, plan.validation), log)
        model = whole.run()
        held_out += [HeldOut(plan.validation, model, metadata.fixed_span)] if plan.validation.pairs else []
        if ranks.is_first:
            whole.finish(validated(context, metadata, held_out, bool(plan.folds)) if held_out else metadata)
            shutil.rmtree(folder / _FOLDS_FOLDER, ignore_errors=True)
    except (PipelineError, OSError) as error:
        if ranks.is_first:
            manifest.record("train", metadata.name, "failed", _identity(metadata), str(error))
        raise


def _record(context: Context, plan: Plan, metadata: RunMetadata) -> None:
    labels = {str(path.absolute()): file_sha256(path) for path in plan.annotations if path.is_file()}
    context.workspace.manifest.record("train", metadata.name, "done", _identity(metadata), annotations=labels)


def _new_metadata(plan: Plan) -> RunMetadata:
    videos = {mark for pair in (*plan.training.pairs, *plan.training.wrong) for mark in pair.video_hashes}
    videos |= set(plan.parent.run.metadata.training_videos.split() if plan.parent else ())
    return RunMetadata(
        name="",
        settings=plan.settings.flat() | {"glove": Path(plan.settings.training.glove).name},
        sizes={},
        features=plan.features.kind,
        inputs={
            "training labels or their features": _content(plan.training),
            "validation labels or their features": _content(plan.validation),
            "kind of features": plan.features.kind.id,
            "word vectors": word_vectors_fingerprint(plan.settings, plan.parent),
            **(
                {"sentences": fingerprint([(row.query, row.windows) for row in plan.sentences])}
                if plan.sentences
                else {}
            ),
            **({"initial weights": plan.parent.fingerprint} if plan.parent else {}),
        },
        training_pairs=len(plan.training.pairs),
        validation_pairs=len(plan.validation.pairs),
        longest_video_seconds=max(pair.row.duration_seconds or 0.0 for pair in plan.training.pairs),
        fixed_span=fixed_span_of(plan.training.pairs),
        training_videos=" ".join(sorted(videos)),
        codes=plan.codes,
    )


def _default_name(context: Context, preset: str, metadata: RunMetadata) -> str:
    """The preset and a hash. The hash changes with a release's set of settings, so an equal run keeps its own."""
    stem = re.sub(r"[^\w-]", "-", preset).strip("-_")[:60] or "run"
    equal = (run.metadata.name for run in list_runs(context.workspace)[0] if run.metadata.identity == metadata.identity)
    unnamed = (name for name in equal if re.fullmatch(rf"{stem}-[0-9a-f]{{6}}", name))
    return next(unnamed, f"{stem}-{_identity(metadata)[:6]}")


def _content(dataset: Dataset) -> str:
    rows = [(dataset.features(i).identity, pair.row.query, pair.row.windows) for i, pair in enumerate(dataset.pairs)]
    # Verdicts add to the list only where there are any, so that runs without them keep their fingerprints.
    judged = [pair for pair in (*dataset.pairs, *dataset.wrong) if pair.features and pair.row.correct is not None]
    return fingerprint(
        [*rows, *((sorted(own.video_hashes), own.row.query, own.row.windows, own.row.correct) for own in judged)]
    )


def _identity(metadata: RunMetadata) -> str:
    return fingerprint(metadata.identity)


def _is_finished(folder: Path, metadata: RunMetadata, overwrite: bool) -> bool:
    """Whether this very run is done. Another one of the same name is refused, unless it may be overwritten."""
    if overwrite and folder.exists():
        shutil.rmtree(folder)
    earlier = None
    with suppress(FileNotFoundError, DamagedFileError):
        earlier = RunMetadata.of(read_about(folder / RESUME_FILE, FORMAT_VERSION)["card"])
    with suppress(FileNotFoundError, DamagedFileError):
        earlier = StoredRun.at(folder / CHECKPOINT_FILE).metadata
    if earlier is None:
        return False
    remedy = Remedy("Name another {}, or replace it with {}.", Option("run"), Option("overwrite", True))
    if earlier.removed_settings:
        raise InputError(
            f"The run {metadata.name} was trained with {', '.join(earlier.removed_settings)}, which this release no"
            " longer has. It still answers, but its training can't be repeated or resumed.",
            remedy,
        )
    before, now = earlier.identity, metadata.identity
    changed = [key for key in now | before if before.get(key) != now.get(key)]
    if not changed:
        return earlier.finished_at is not None and is_whole(folder / CHECKPOINT_FILE)
    if all(key in _MAY_RISE and metadata.settings[key] > earlier.settings[key] for key in changed):
        return False
    raise InputError(f"The run {metadata.name} exists, and differs in its {', '.join(changed)}.", remedy)
