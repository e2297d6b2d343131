"""The training loop: steps, validation, the best checkpoint, and the state that a killed run goes on from."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from extractors.errors import DamagedFileError, Option, Remedy
from extractors.threads import torch_threads
from grounding.models import build_model
from workflows.retrieval.localizer import Localizer
from workflows.retrieval.memory import in_halves
from workflows.retrieval.models import TrainedModel
from workflows.retrieval.scoring import answer_pairs, score
from workflows.runs.checkpoints import (
    CHECKPOINT_FILE,
    FORMAT_VERSION,
    RESUME_FILE,
    RunMetadata,
    set_weights,
    weights_of,
    write_checkpoint,
)
from workflows.runs.migration import migrate_resume_state
from workflows.runs.settings import Settings
from workflows.runs.tensor_files import read_tensors, write_tensors
from workflows.training.metrics_log import MetricsLog
from workflows.training.optimization import DivergedError, Optimization, section
from workflows.training.prepare import Prepared
from workflows.training.ranks import Ranks
from workflows.training.state import TrainingState, epoch_order
from workflows.workspace.context import Context
from workflows.workspace.errors import PipelineError

# The state is saved as often as keeps that under this share of the time.
_SAVING_SHARE = 0.03
_SHORTEST_SAVING_INTERVAL_SECONDS = 0.5


class Training:
    def __init__(
        self,
        folder: Path,
        metadata: RunMetadata,
        settings: Settings,
        data: Prepared,
        ranks: Ranks,
        log: MetricsLog,
        context: Context,
    ) -> None:
        progress = context.progress
        self._folder, self._metadata, self._data, self._ranks = folder, metadata, data, ranks
        self._settings, self._log, self._progress = settings.training, log, progress
        self._row_count = len(data.training)
        self._save_at = 0.0

        torch.manual_seed(self._settings.seed)
        model = build_model(settings.model_name, settings.model, data.sizes)
        tensors, about = self._saved_state()
        if not tensors and data.parent:
            data.parent.start(model, data.words)
        elif not tensors:
            model.start_from(data.priors)
        self._optimization = Optimization(model, self._settings, ranks)
        self._state = TrainingState(**about.get("position", {}))
        self._best = section(tensors, "best")
        if tensors:
            self._optimization.restore(tensors)
            progress.say(f"Resuming at step {self._state.step:,}.")
        self._model = TrainedModel(context, metadata, self._optimization.ema_model, data.encoder)
        self._localizer = Localizer(context, self._model, refines=False)
        self._queries = self._localizer.encode([pair.row.query for pair in data.validation_pairs.pairs])
        ranks.from_first(None)  # Nobody writes a new state while another still reads the old one.

    def run(self) -> TrainedModel:
        """On the first rank, the model that it returns has the best weights."""
        state = self._state
        if not state.records:
            self._validate(learning_rate=0.0)
        rows_left = self._settings.epochs * self._row_count - state.rows_seen
        unit = "crops" if self._metadata.codes else "pairs"
        is_narrow = self._optimization.ema_model.settings.is_narrow
        with self._progress.task("Training", rows_left, unit) as advance, torch_threads(is_narrow):
            while not state.is_over(self._settings, self._row_count):
                self._epoch(advance)
        if state.has_stalled(self._settings):
            self._progress.say(f"Stopped early: the last {self._settings.patience} validations brought no gain.")
        if self._ranks.is_first:
            self._save_state()
            self._log.write(state.records)
            set_weights(self._optimization.ema_model, self._best)
        return self._model

    def finish(self, metadata: RunMetadata) -> None:
        self._write_best(metadata.model_copy(update={"finished_at": time.time()}))

    def _epoch(self, advance: Callable[[float], None]) -> None:
        """The rest of the present epoch."""
        state, settings = self._state, self._settings
        batch_size = settings.batch_size * self._ranks.count
        epoch, first_row = divmod(state.rows_seen, self._row_count)
        if first_row == 0:
            state.order_batch_size = batch_size
        # A coded video has an id for each window. Sorted by those, a batch would hold only one video.
        ids = [None if self._metadata.codes else query.word_ids for query in self._data.training.queries]
        lengths = [0 if own is None else len(own) for own in ids]
        order = epoch_order(lengths, state.order_batch_size, settings.seed, epoch)
        for first in range(first_row, self._row_count, batch_size):
            batch = order[first : first + batch_size]
            validations_due = self._validations_due()
            learning_rate = state.learning_rate(settings, self._row_count, len(batch))
            self._step(batch, epoch, learning_rate)
            advance(len(batch))
            if self._validations_due() > validations_due or state.is_over(settings, self._row_count):
                self._validate(learning_rate)
            if state.is_over(settings, self._row_count):
                return
            if self._ranks.is_first and time.monotonic() > self._save_at:
                self._save_state()

    def _validations_due(self) -> int:
        return int(self._state.rows_seen / (self._settings.validate_every * self._row_count))

    def _step(self, batch: np.ndarray, epoch: int, learning_rate: float) -> None:
        state, settings, ranks = self._state, self._settings, self._ranks
        share = batch[ranks.rank :: ranks.count].tolist()
        samples = [
            self._data.training.draw(index, np.random.default_rng([settings.seed, epoch, index, 1]))
            for index in share or batch[:1].tolist()
        ]
        # Seeding every kind of device records a traceback for each, which takes a tenth of a small model's step.
        seed = torch.default_generator.manual_seed if ranks.device == "cpu" else torch.manual_seed
        seed(int(np.random.SeedSequence([settings.seed, state.step, ranks.rank]).generate_state(1)[0]))
        try:
            losses = self._optimization.step(samples, bool(share), learning_rate, state.step)
        except DivergedError as error:
            raise PipelineError(
                f"Training stopped at step {state.step + 1:,}: the loss is not a number (NaN). The last good"
                f" checkpoint is kept in {self._folder}.",
                Remedy("Try a lower learning_rate or a clip_norm, with {}.", Option("set")),
            ) from error
        state.step += 1
        state.rows_seen += len(batch)
        state.losses_summed += 1
        state.loss_sums = {name: state.loss_sums.get(name, 0.0) + loss for name, loss in losses.items()}

    def _validate(self, learning_rate: float) -> None:
        state = self._state
        record: dict[str, Any] = {
            "step": state.step,
            "epoch": state.rows_seen / self._row_count,
            "learning_rate": learning_rate,
            "train": {name: total / state.losses_summed for name, total in state.loss_sums.items()},
        }
        if self._data.validation_pairs.pairs:
            record["val"] = self._ranks.from_first(self._validation_figures() if self._ranks.is_first else {})
        state.records.append(record)
        state.loss_sums, state.losses_summed = {}, 0
        if not self._ranks.is_first:
            return
        is_best = state.best_record == len(state.records) - 1
        if is_best:
            self._best = weights_of(self._optimization.ema_model)
            self._write_best(self._metadata.model_copy(update={"validation": record.get("val")}))
        self._log.write(state.records)
        figures = [f"loss {record['train']['loss']:.3f}" if record["train"] else "untrained"]
        figures += [f"validation mIoU {record['val']['mIoU']:.1f}{' (best)' * is_best}"] if "val" in record else []
        self._progress.say(f"Epoch {record['epoch']:.4g}: {', '.join(figures)}")

    def _validation_figures(self) -> dict[str, float]:
        dataset = self._data.validation_pairs
        answers = answer_pairs(self._localizer, dataset, self._queries)
        figures = score(dataset.pairs, answers, self._settings.ties).means()
        return figures | {"loss": self._validation_loss()} if self._settings.schedule == "plateau" else figures

    @torch.inference_mode()
    def _validation_loss(self) -> float:
        validation, model, size = self._data.validation, self._optimization.ema_model.eval(), self._settings.batch_size
        random, total = np.random.default_rng(0), 0.0
        for first in range(0, len(validation), size):
            batch = [validation.draw(index, random) for index in range(len(validation))[first : first + size]]
            for terms in zip(*(part.values() for part in in_halves(model.losses, batch)), strict=True):
                count = sum(float(term.count) for term in terms)
                total += len(batch) * sum(term.weight * float(term.total) for term in terms) / (count or 1)
        return total / len(validation)

    def _write_best(self, metadata: RunMetadata) -> None:
        metadata = metadata.model_copy(update={"step": self._state.records[self._state.best_record]["step"]})
        write_checkpoint(self._folder / CHECKPOINT_FILE, metadata, self._best, self._data.words)

    def _save_state(self) -> None:
        started = time.monotonic()
        # With the best weights too, so that this file alone is enough to go on, or to mend the checkpoint.
        tensors = self._optimization.state() | {f"best/{name}": array for name, array in self._best.items()}
        about = {"card": self._metadata.model_dump(mode="json"), "position": self._state.model_dump()}
        write_tensors(self._folder / RESUME_FILE, FORMAT_VERSION, tensors, about)
        interval = max(_SHORTEST_SAVING_INTERVAL_SECONDS, (time.monotonic() - started) / _SAVING_SHARE)
        self._save_at = time.monotonic() + interval

    def _saved_state(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        try:
            tensors, about = read_tensors(self._folder / RESUME_FILE, FORMAT_VERSION)
            return migrate_resume_state(tensors, about["card"]), about
        except DamagedFileError as error:
            self._progress.say(f"{error} Training starts again from its first step.")
        except FileNotFoundError:
            pass
        return {}, {}
