"""What the stages need from a model. A model reads tensors and never a file."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from grounding.moments import Answer
from grounding.samples import Sample
from grounding.zero_shot.constants import DEFAULT, Constants

TextInput = Literal["words", "sentence_encoder", "text_encoder", "codes"]
_WIDEST_NARROW = 32


class ModelSettings(BaseModel):
    """The settings of every model. A checkpoint stores them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    pooling: str = Field(default="mean", description="The rule that turns feature rows into clips.")
    clips: int = Field(default=32, ge=1, description="N, the number of clips that a video or window is pooled to.")
    tokenizer: str = Field(default="nltk", description="The rule that splits a query into words.")
    window_seconds: float = Field(
        default=0.0, ge=0, description="Longer videos are read in windows of this length; 0 reads them whole."
    )

    # Whether training may choose `window_seconds` to suit the labels.
    fits_window: ClassVar[bool] = False

    @property
    def reads_every_row(self) -> bool:
        return self.pooling == "none"

    @property
    def is_narrow(self) -> bool:
        """Whether its operations are too small to gain from being shared among threads."""
        return getattr(self, "width", _WIDEST_NARROW + 1) <= _WIDEST_NARROW

    @property
    def suits_bf16_on_cpu(self) -> bool:
        """Whether its products are large enough for bfloat16 to save more than the conversions cost."""
        return False

    @property
    def reads_similarity(self) -> bool:
        """Whether it reads the text encoder's vector beside the words. Only some stored checkpoints do."""
        return False

    @property
    def text_input(self) -> TextInput:
        """The form in which the model reads a query."""
        return "words"


@dataclass(frozen=True)
class Sizes:
    """The shapes that the data decides. With the settings, they are enough to build a model and load its weights."""

    feature: int
    # Rows of the word table, and how many of them (from FIRST_WORD_ID on) stand in the training queries.
    words: int = 0
    training_words: int = 0
    # 0 when there are no pretrained word vectors, and the model learns its own.
    word_vector: int = 0
    sentence: int = 0
    bank: int = 0
    # In the codes model, `words` counts the codes, and this the sets of them that may hold at one time.
    states: int = 0


@dataclass(frozen=True)
class Priors:
    """What a new model may start from."""

    # The training set, not pooled. Timelines load when asked for, and one video's samples follow each other.
    samples: Sequence[Sample]
    # (words, word_vector), with a row of zeros where a word has no pretrained vector.
    word_vectors: np.ndarray | None = None
    # (bank, sentence): the zero-shot rule's background sentences, through the text encoder.
    bank_vectors: np.ndarray | None = None
    constants: Constants = DEFAULT


@dataclass(frozen=True)
class LossTerm:
    """weight * total / count. The parts stay apart so that several devices can share one exact mean."""

    total: Tensor
    count: Tensor | float
    weight: float = 1.0


class Model(nn.Module, ABC):
    """A trainable localizer. Its samples' timelines arrive pooled, unless it `reads_every_row`.

    All that it needs at inference is in its `state_dict`, and all its randomness comes from torch's global generator.
    """

    Settings: ClassVar[type[ModelSettings]]

    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__()
        self.settings = settings
        self.sizes = sizes

    @abstractmethod
    def start_from(self, priors: Priors) -> None:
        """Take in what is known before the first step. Not called on a model that is loaded or resumed."""

    def direction(self, text_embedding: np.ndarray) -> np.ndarray | None:
        """What a search multiplies unit rows with to find this query, if the model has learnt that."""
        return None

    @abstractmethod
    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        """The terms of the training loss, with the same names for every batch."""

    @abstractmethod
    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        """Up to `top` moments inside the video for each sample. The caller sets eval and inference mode."""
