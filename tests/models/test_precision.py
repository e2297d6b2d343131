"""Which arithmetic a training step takes on a CPU."""

import pytest
import torch

from tests.support.models import make_model, make_samples, pooled
from workflows.runs.training_settings import TrainingSettings
from workflows.training.optimization import Optimization
from workflows.training.ranks import Ranks


@pytest.mark.parametrize(
    ("name", "width", "processor", "precision", "expected"),
    [
        ("msat", 128, "bfloat16", "auto", torch.bfloat16),
        ("msat", 128, "bfloat16", "fp32", torch.float32),
        ("msat", 128, "float32", "auto", torch.float32),
        ("msat", 64, "bfloat16", "auto", torch.float32),
        ("msat", 64, "float32", "bf16", torch.bfloat16),
        ("ablr", 128, "bfloat16", "auto", torch.float32),
    ],
)
def test_auto_takes_bf16_only_for_a_wide_msat(name, width, processor, precision, expected, monkeypatch):
    monkeypatch.setattr("workflows.training.optimization.best_precision", lambda: processor)
    model, seen = make_model(name, width=width), set()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(lambda _layer, _inputs, output: seen.add(output.dtype))
    optimization = Optimization(model, TrainingSettings(precision=precision), Ranks(0, 1, "cpu"))
    optimization.step(pooled(model, make_samples()), True, 1e-3, 0)
    assert min(seen, key=lambda dtype: dtype.itemsize) == expected
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}
