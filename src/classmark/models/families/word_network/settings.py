"""The settings of the word network families, which differ in nothing else.

docs/word-networks.md describes each setting.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from classmark.core.constraints import Language, Range, Requires
from classmark.models.families.setting_types import Proportion

_LayerSize = Annotated[int, Range(1, 2000)]
_WITHOUT_VECTORS = Requires("vectors", "")


@dataclass(frozen=True)
class WordSettings:
    """The settings that all word networks have."""

    recurrence: ClassVar[str] = ""
    """The type of the recurrent layer: `rnn`, `lstm`, or empty for none."""

    language: Language = "auto"
    clean: bool = True
    repeats: bool = True
    max_words: int = 1000
    vocabulary: int = 50_000
    embedding: Annotated[Literal["learned", "word2vec", "glove"], _WITHOUT_VECTORS] = "learned"
    vectors: str = ""
    dimensions: Annotated[_LayerSize, _WITHOUT_VECTORS] = 100
    tune: bool = True
    emphasis: Annotated[bool, Requires("tune", True)] = True
    wordnet: bool = False
    depth: Annotated[int, Range(0, 20), Requires("wordnet", True)] = 3
    readout: Literal["max", "mean", "both", "flatten"] = "mean"
    dense: Annotated[int, Range(0, 4000)] = 0
    optimizer: Literal["adam", "sgd"] = "adam"
    epochs: int | None = None
    batch_size: int = 32
    learning_rate: float | None = None
    dropout: Proportion = 0.2
    word_dropout: Proportion = 0.2


@dataclass(frozen=True)
class CnnSettings(WordSettings):
    """`cnn`: convolutions of one or several widths."""

    repeats: bool = False
    widths: tuple[Annotated[int, Range(1, 50)], ...] = (1, 2)
    filters: _LayerSize = 64
    pool: int = 1


@dataclass(frozen=True)
class CnnLstmSettings(CnnSettings):
    """`cnn-lstm`: convolutions followed by an LSTM."""

    recurrence = "lstm"

    repeats: bool = True
    pool: int = 2
    units: _LayerSize = 64


@dataclass(frozen=True)
class RnnSettings(WordSettings):
    """`rnn`: an Elman recurrent layer."""

    recurrence = "rnn"

    units: _LayerSize = 64
    dropout: Proportion = 0.5
    word_dropout: Proportion = 0.4


@dataclass(frozen=True)
class LstmSettings(RnnSettings):
    """`lstm`: an LSTM layer."""

    recurrence = "lstm"
