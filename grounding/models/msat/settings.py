"""MSAT's settings. The defaults are the sizes and weights that its authors used on ActivityNet Captions."""

from typing import Literal, Self

from pydantic import Field, model_validator

from grounding.models.layers.inputs import InputSettings


class MSATSettings(InputSettings):
    fits_window = True

    pooling: Literal["mean", "msat", "ablr"] = Field(
        default="mean", description="The rule that turns feature rows into clips: by time, or a paper's own."
    )
    clips: int = Field(default=32, ge=2, le=1024, description="N, the number of clips in a video or window.")

    encoder: Literal["de-vltrans", "vltrans", "tbert", "conv-lstm"] = Field(
        default="de-vltrans", description="One transformer with weights per modality, one shared, two, or none."
    )
    layers: int = Field(default=6, ge=1, description="The encoder's depth.")
    width: int = Field(default=512, ge=2, description="The size of every hidden layer.")
    heads: int = Field(default=16, ge=1, description="Attention heads; they divide the width.")
    position_period: float = Field(default=116, gt=0, description="Tokens in one turn of the fastest position code.")
    dropout: float = Field(default=0.1, ge=0, lt=1, description="In embeddings, attention, branches and heads.")

    moment_features: Literal["msa", "mean", "conv", "roi"] = Field(
        default="msa",
        description="What stands for a candidate: its stages, its mean, stacked convolutions or RoI bins.",
    )
    stages: int = Field(default=3, ge=2, le=4, description="Evenly spaced stages from a moment's start to its end.")
    nms_threshold: float = Field(default=0.51, ge=0, le=1, description="An IoU above this hides the worse moment.")

    mask_probability: float = Field(
        default=0.15, ge=0, lt=1, description="The share of words hidden and predicted; 0 removes that head."
    )
    boundary_snap: float = Field(default=0.6, gt=0, le=1, description="Start and end targets from here up become 1.")
    least_iou: float = Field(default=0.5, ge=0, lt=1, description="Match targets below this IoU become 0.")
    stage_weight: float = Field(default=0.4, ge=0, description="The weight of the stage loss.")
    regression_weight: float = Field(default=1.0, ge=0, description="The weight of the boundary loss.")
    match_weight: float = Field(default=10.0, ge=0, description="The weight of the matching loss.")
    word_weight: float = Field(default=0.1, ge=0, description="The weight of the masked-word loss.")

    @property
    def suits_bf16_on_cpu(self) -> bool:
        return self.width >= 128

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.encoder != "conv-lstm" and self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self
