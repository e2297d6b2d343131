"""A batch that doesn't fit in the device's memory gives the results of one that does."""

from dataclasses import replace

import pytest
import torch

from tests.support.models import make_model, make_samples, pooled
from workflows.retrieval.models import network_answers
from workflows.runs.training_settings import TrainingSettings
from workflows.training.optimization import Optimization
from workflows.training.ranks import Ranks
from workflows.workspace.errors import PipelineError

ERRORS = {
    "cuda": torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
    "mps": RuntimeError("MPS backend out of memory (MPS allocated: 8.9 GB, max allowed: 9.07 GB)."),
    "cublas": RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
}
LENGTHS = (3, 1, 7, 4, 2)


def model_with_room_for(room, error):
    model = make_model("msat", mask_probability=0)

    def limited(method):
        def call(samples, *arguments):
            if len(samples) > room:
                raise error
            return method(samples, *arguments)

        return call

    model.losses, model.predict = limited(model.losses), limited(model.predict)
    return model


def step(model, samples, ranks=1):
    optimization = Optimization(model, TrainingSettings(average=0, clip_norm=0), Ranks(0, ranks, "cpu"))
    losses = optimization.step(pooled(model, samples), True, 1e-3, 0)
    return losses, [parameter.grad for parameter in model.parameters()]


@pytest.mark.parametrize("error", ERRORS.values(), ids=ERRORS)
@pytest.mark.parametrize("all_labelled", [True, False])
def test_a_halved_step_has_the_whole_batchs_loss_and_gradient(error, all_labelled):
    samples = make_samples(LENGTHS)
    samples[1] = replace(samples[1], truth=((7.0, 8.0),) if all_labelled else ())
    whole = step(model_with_room_for(5, error), samples)
    torch.testing.assert_close(step(model_with_room_for(2, error), samples), whole, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("error", ERRORS.values(), ids=ERRORS)
def test_halved_answers_are_the_same_and_in_order(error):
    def starts(room):
        answers = network_answers(model_with_room_for(room, error), make_samples(LENGTHS), 1)
        return [answer.moments[0].start_seconds + answer.moments[0].score for answer in answers]

    assert starts(2) == pytest.approx(starts(5), abs=1e-4)


@pytest.mark.parametrize(
    "use", [step, lambda model, samples: network_answers(model, samples, 1)], ids=["step", "answer"]
)
def test_no_room_at_all_is_explained_and_other_errors_pass(use):
    with pytest.raises(PipelineError, match=r"ran out of memory.*device"):
        use(model_with_room_for(0, ERRORS["mps"]), make_samples())
    with pytest.raises(RuntimeError, match="shapes"):
        use(model_with_room_for(1, RuntimeError("shapes cannot be multiplied")), make_samples())


def test_one_of_several_ranks_does_not_halve_alone():
    with pytest.raises(PipelineError, match=r"ran out of memory\. Lower batch_size"):
        step(model_with_room_for(2, ERRORS["cublas"]), make_samples(), ranks=2)
