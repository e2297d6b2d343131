"""The cheap estimate of where a model's answer lies, which the search index and the sparse pass both go by."""

from dataclasses import replace

import numpy as np

from grounding.moments import Answer
from grounding.samples import Timeline
from grounding.zero_shot import unit
from grounding.zero_shot.relevance import Relevance
from grounding.zero_shot.steps import Steps
from workflows.answering.localizer import EncodedQuery
from workflows.answering.models import LoadedModel, ZeroShotModel
from workflows.answering.query_encoders import TextTowerEncoder
from workflows.workspace.context import Context


class RowSimilarity:
    """For a model whose features have a text tower."""

    def __init__(self, context: Context, model: LoadedModel) -> None:
        self._model = model
        self._zero_shot = model if isinstance(model, ZeroShotModel) else ZeroShotModel(context, model.kind)
        self.rule = self._zero_shot.rule

    def direction(self, query: EncodedQuery) -> np.ndarray:
        has_embedding = isinstance(self._model.encoder, TextTowerEncoder)
        inputs = query.inputs if has_embedding else self._zero_shot.encoder.encode([query.text])[0]
        assert inputs is not None, "a text tower reads any query"
        learnt = self._model.direction(embedding := np.asarray(inputs.vector))
        return self.rule.direction(embedding) if learnt is None else learnt

    def rescored(self, answer: Answer, timeline: Timeline, direction: np.ndarray) -> Answer:
        """For a model that can't judge relevance: its moments with the text encoder's scores, but no verdict."""
        steps = Steps.of(timeline, self.rule)
        relevance = Relevance.of(
            steps, steps.curves(direction), self.rule.familiarity(direction), self.rule.constants.relevance
        )
        return replace(answer, moments=tuple(replace(each, fits=None) for each in relevance.moments(answer.moments, 0)))

    def scores(self, rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """(..., T) for (T, D) rows and (..., D) directions."""
        offsets, spreads = self.rule.offsets_and_spreads(unit_rows := unit(rows))
        return (directions @ unit_rows.T - offsets) / spreads
