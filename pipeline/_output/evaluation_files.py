"""The files that an evaluation writes. They are checked before the work, so that a slip costs no time."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grounding.annotations.predictions import format_predictions
from grounding.annotations.submissions import format_entry
from grounding.annotations.table import as_spreadsheet_text
from grounding.evaluation.highlights import clip_saliency
from grounding.moments import iou
from pipeline._output.destinations import check_destination, check_replaceable, write_result
from pipeline._output.report import write_report
from pipeline._output.text import csv_text
from workflows.evaluate.answers import Answered
from workflows.evaluate.stage import Evaluation
from workflows.workspace.errors import InputError

_SCORE_COLUMNS = ("video", "query", "place", "true_start", "true_end", "found_start", "found_end", "score", "iou")


@dataclass(frozen=True)
class EvaluationFiles:
    predictions: Path | None
    submission: Path | None
    scores: Path | None
    report: Path | None

    @property
    def need_labels(self) -> bool:
        return bool(self.scores or self.report or not (self.predictions or self.submission))

    def check(self, inputs: Iterable[Path | None]) -> None:
        taken = {path.resolve(): "an input" for path in inputs if path}
        for what, path in vars(self).items():
            if path and path.resolve() in taken:
                raise InputError(f"The {what} would replace {path}, which is {taken[path.resolve()]}.")
            if path:
                taken[path.resolve()] = f"also named for the {what}"
        if self.report:
            check_destination(self.report, (".html", ".htm"), "a report")
            check_replaceable(self.report, "an earlier report")
        if self.predictions:
            check_replaceable(self.predictions, "a predictions file")
        if self.submission:
            check_destination(self.submission, (".jsonl",), "a submission")
            check_replaceable(self.submission, "a submission")
        if self.scores:
            check_destination(self.scores, (".csv",), "a table of scores")
            check_replaceable(self.scores, "a table of scores")

    def write(self, evaluation: Evaluation, answered: Answered) -> None:
        if self.predictions:
            rows = (pair.row for pair in answered.dataset.pairs)
            write_result(self.predictions, format_predictions(rows, answered.answers).encode())
        if self.submission:
            write_result(self.submission, _submission(answered).encode())
        if self.scores:
            write_result(self.scores, _table_of_scores(answered).encode("utf-8-sig", errors="replace"))
        if self.report:
            write_report(evaluation, answered.dataset, answered.answers, self.report)


def _submission(answered: Answered) -> str:
    """The official script wants every query, so those that were left out get an empty answer."""
    index_at = {pair.position: index for index, pair in enumerate(answered.dataset.pairs)}
    lines = []
    for position, row in enumerate(answered.rows):
        index = index_at.get(position)
        moments = () if index is None else answered.answers[index]
        if index is None or answered.saliency is None:
            saliency = clip_saliency(row.duration_seconds or 0.0, moments)
        else:
            saliency = answered.saliency[index]
        lines.append(format_entry(row, moments, saliency.tolist()))
    return "".join(lines)


def _table_of_scores(answered: Answered) -> str:
    """Each query's first answer, beside the true window that it overlaps most."""
    rows: list[Iterable[object]] = [_SCORE_COLUMNS]
    for pair, moments in zip(answered.dataset.pairs, answered.answers, strict=True):
        found = (moments[0].start_seconds, moments[0].end_seconds, moments[0].score) if moments else None
        overlaps = iou(pair.row.windows, found[:2] if found else (0.0, 0.0))
        texts = map(as_spreadsheet_text, (pair.row.video, pair.row.query, pair.row.place))
        rows.append([*texts, *pair.row.windows[np.argmax(overlaps)], *(found or [""] * 3), float(overlaps.max())])
    return csv_text(rows)
