"""MSAT or ABLR under a span posterior.

A candidate's logit is the labels' prior, plus the span scorer's evidence, plus the network's vote. The last two start
at 0.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from grounding.models.ablr.model import ABLR
from grounding.models.base import LossTerm, Model, Priors
from grounding.models.msat.model import MSAT
from grounding.models.posterior.adapters import adapt
from grounding.models.posterior.cues import with_cues
from grounding.models.posterior.span_posterior import Evidence, SpanPosterior
from grounding.moments import Answer
from grounding.samples import Sample


class WithPosterior(Model):
    def __init__(self, network: MSAT | ABLR, posterior: nn.Module | None = None) -> None:
        super().__init__(network.settings, network.sizes)
        self.network = network
        self.posterior: Any = posterior or SpanPosterior(network.settings, network.sizes)
        self.adapter: Any = adapt(network)

    def start_from(self, priors: Priors) -> None:
        self.network.start_from(priors)
        self.posterior.start_from(priors.samples, self.network)

    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        evidence = self.posterior.read(samples, self.network)
        terms, votes = self.adapter.losses(self.network, samples, self._network_input(evidence))
        # The scorer learns alone, since a network that has memorized the labels would leave it nothing to explain.
        return terms | self.posterior.losses(
            samples, scorer=evidence.logits, posterior=evidence.logits.detach() + votes
        )

    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        """The posterior's moments, with the network's curves and word attention."""
        evidence = self.posterior.read(samples, self.network)
        of_network, votes = self.adapter.answers(self.network, samples, self._network_input(evidence))
        logits = (evidence.logits + self.network.settings.vote * votes).detach()
        chosen = self.posterior.answers(evidence, logits, min(top, 1) if isinstance(self.network, ABLR) else top)
        return [
            replace(answer, curves={**answer.curves, **own.curves}, word_attention=own.word_attention)
            for answer, own in zip(chosen, of_network, strict=True)
        ]

    def _network_input(self, evidence: Evidence) -> Tensor:
        return with_cues(evidence.clips, evidence.cosines, self.network.with_noise)


def with_posterior(model: Model) -> Model:
    """Wraps the model if its settings ask for the span posterior."""
    return WithPosterior(model) if isinstance(model, MSAT | ABLR) and model.settings.span_posterior else model
