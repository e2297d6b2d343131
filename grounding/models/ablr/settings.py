"""ABLR's settings. The defaults are the sizes and weights that its authors used on ActivityNet Captions."""

from typing import Literal, Self

from pydantic import Field, model_validator

from grounding.models.base import TextInput
from grounding.models.layers.inputs import InputSettings


class ABLRSettings(InputSettings):
    pooling: Literal["mean", "ablr"] = Field(
        default="mean", description="The rule that turns feature rows into clips: by time, or the paper's own."
    )
    clips: int = Field(default=128, ge=2, le=4096, description="M, the number of clips in a video.")

    video_encoder: Literal["lstm", "linear"] = Field(
        default="lstm", description="linear: each clip alone, without context (the paper's c3d rows)."
    )
    text_encoder: Literal["lstm", "sentence"] = Field(
        default="lstm", description="sentence: one vector from a frozen sentence encoder (the paper's stv rows)."
    )
    head: Literal["aw", "af", "threshold"] = Field(
        default="aw", description="Regress from attention weights or attended features, or cut the attention (ABLP)."
    )
    width: int = Field(default=256, ge=1, description="The size of LSTM states, encoded tokens and attention.")
    projection: int = Field(default=0, ge=0, description="A linear layer first brings features to this size; 0: none.")
    peepholes: bool = Field(default=True, description="LSTM gates see the cell. Off, torch's faster LSTM runs.")
    dropout: float = Field(default=0.5, ge=0, lt=1, description="Dropout of the LSTMs' outputs.")
    trim: Literal["floor", "nearest"] = Field(default="floor", description="How both ends move to clip boundaries.")

    start_at_attention: bool = Field(
        default=False, description="The aw head starts as a short span at the attention's centre. Not in the paper."
    )
    calibrate_end_clip: bool = Field(default=False, description="The clip in which a moment ends counts as inside it.")
    knee: float = Field(
        default=1.0, gt=0, description="Where smooth L1 turns from squared to linear, as a share of the video."
    )
    regression_weight: float = Field(default=100.0, ge=0, description="Alpha, on the mean regression loss of a row.")
    calibration_weight: float = Field(default=5.0, ge=0, description="Beta, on the mean calibration loss of a row.")

    @property
    def text_input(self) -> TextInput:
        return "words" if self.text_encoder == "lstm" else "sentence_encoder"

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.window_seconds:
            raise ValueError("ABLR reads a video whole, since its scores don't compare across windows; use msat")
        if self.head == "threshold" and not self.calibration_weight:
            raise ValueError("the threshold head learns from the calibration loss alone, whose weight is 0")
        return self
