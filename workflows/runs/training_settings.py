"""How a model is trained, whichever model it is."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class TrainingSettings(BaseModel):
    """A preset names these beside the model's own settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int = Field(default=30, ge=1, description="The most passes over the training rows.")
    batch_size: int = Field(default=16, ge=1, description="Rows in a step, on each device.")
    learning_rate: float = Field(default=1e-3, gt=0, description="AdamW's highest rate.")
    weight_decay: float = Field(default=0.0, ge=0, description="AdamW's decay of matrices; at 0 it is plain Adam.")
    schedule: Literal["constant", "plateau", "cosine"] = Field(
        default="constant", description="plateau: times 0.8 after 20 validations without a lower loss."
    )
    warmup: float = Field(default=0.0, ge=0, le=1, description="The share of training over which the rate rises.")
    clip_norm: float = Field(default=0.0, ge=0, description="The gradient's largest norm; 0 for no limit.")
    clip_value: float = Field(default=0.0, ge=0, description="A gradient element's largest size; 0 for no limit.")
    average: float = Field(
        default=0.0, ge=0, lt=1, description="Decay of a moving average of the weights, which is what is kept; 0: none."
    )
    validate_every: float = Field(default=1.0, gt=0, description="Epochs between validations.")
    folds: int = Field(
        default=0, ge=0, description="With few videos, cross-validate in this many folds and train on all; 0: never."
    )
    patience: int = Field(default=0, ge=0, description="Stop after this many validations without a gain; 0: never.")
    glove: str = Field(default="6B", description="Word vectors: 6B or 840B (downloaded), a file, or none.")
    ties: Literal["hit", "miss"] = Field(default="hit", description="How an IoU exactly at a threshold counts.")
    precision: Literal["auto", "fp32", "bf16"] = Field(default="auto", description="auto: bf16 where it is quicker.")
    compile: bool = Field(default=False, description="Run the model through torch.compile.")
    seed: int = Field(default=0, ge=0, description="Decides the first weights, the order of rows and dropout.")
