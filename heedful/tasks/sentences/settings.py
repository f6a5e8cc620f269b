"""The settings of every model that reads documents."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field

from heedful.tasks.settings import Names, Range, Settings, Space, split_among

Way = Annotated[str, split_among("group", "time")]
ByGroup = Annotated[
    str,
    split_among("group"),
    Field(description="`column:NAME` takes the training, validation and test sets from a column."),
]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PAPERS = {"linear_term": False, "learnt_words": 50_000, "width": 100, "learning_rate": 0.002, "weight_decay": 0.01}


class GroupSettings(Settings):
    split: Way = Field(
        "group", description="`time` tests on the latest documents, and `column:NAME` takes the parts from a column."
    )
    refit: bool = Field(True, description="After measuring, train again with the held-out examples too.")

    def unsplit(self) -> Self:
        """For other data, which need not have the columns by which the training data was split."""
        return self.model_copy(update={"split": "group"})

    def for_scoring(self) -> Self:
        return self.unsplit()


class TextSettings(GroupSettings):
    batch_size: int = Settings.with_default("batch_size", 32)
    learning_rate: float = Settings.with_default("learning_rate", 0.002)
    weight_decay: float = Settings.with_default("weight_decay", 0.3)
    averaging: float = Settings.with_default("averaging", 1.0)
    learnt_words: int = Field(500, ge=0, le=1_000_000, description="How many of the commonest words get a vector.")
    word_vectors: Names = Field(
        (), description="GloVe or word2vec text files, or Hugging Face models whose token tables are used."
    )
    encoder: str | None = Field(None, description=f"A frozen Hugging Face text model, such as {MINILM}.")

    @property
    def needs_time(self) -> bool:
        return self.split == "time"

    def unusable_in_training(self, facts: Mapping[str, Any]) -> dict[str, float]:
        return dict.fromkeys(("text", "question"), facts["unknown_words"])

    def search(self) -> Space:
        return super().search() | {
            "width": (16, 32, 64, 128),
            "dropout": Range(0, 0.6),
            "context": ("convolution", "gru"),
        }
