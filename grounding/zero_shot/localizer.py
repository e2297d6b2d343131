"""The zero-shot rule, from rows and query vectors to answers."""

from collections.abc import Sequence

import numpy as np

from grounding.errors import GroundingError
from grounding.moments import Answer
from grounding.samples import Timeline
from grounding.zero_shot.decision import decide
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.similarity import Similarity
from grounding.zero_shot.steps import Steps


class ZeroShot(Similarity):
    """Localizes queries in any backbone's rows, given its text encoder's vectors of `background_sentences()`."""

    def answer(
        self, timeline: Timeline, query_vectors: np.ndarray, top: int, texts: Sequence[str] = ()
    ) -> list[Answer]:
        """Up to `top` moments for each of (n, D) queries. Their `texts`, if given, hint at places and lengths."""
        if timeline.rows.shape[1] != query_vectors.shape[1]:
            raise GroundingError(
                f"The features have {timeline.rows.shape[1]} dimensions and the text encoder {query_vectors.shape[1]}. "
                "Zero-shot needs both from one model."
            )
        steps = Steps.of(timeline, self)
        posterior = Posterior(steps, self.constants)
        directions, texts = self.direction(query_vectors), texts or [""] * len(query_vectors)
        return [
            decide(posterior, posterior.logits(curve, text), curve, self.background_similarity(direction), top)
            for direction, curve, text in zip(directions, steps.curves(directions), texts, strict=True)
        ]
