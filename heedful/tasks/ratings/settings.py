"""D-Attn's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from heedful.features.limits import MAX_WINDOW
from heedful.models.attention import FAST_GAIN
from heedful.models.dattn import DattnShape
from heedful.tasks.recommenders.settings import RecommenderSettings
from heedful.tasks.settings import Range, Settings, Space
from heedful.tasks.words import WordSettings


class DattnSettings(DattnShape, WordSettings, RecommenderSettings):
    # Two towers of near-zero vectors are a saddle of the dot product, which larger word vectors leave sooner.
    WORD_GAIN: ClassVar[float] = FAST_GAIN
    PAPER: ClassVar[Mapping[str, Any]] = {
        "biases": False,
        "pooling": "max",
        "sparsity": 0.0,
        "own_rating_loss": 0.0,
        "word_dropout": 0.0,
        "averaging": 0.0,
    }

    epochs: int = Settings.with_default("epochs", 12)
    learning_rate: float = Settings.with_default("learning_rate", 0.003)
    min_count: int = Field(5, ge=1, description="A word in fewer training texts than this is not learned.")
    window: int = Field(
        30, ge=1, le=MAX_WINDOW, description="How many of a user's or an item's newest reviews are read."
    )
    review_words: int = Field(100, ge=1, le=MAX_WINDOW, description="How many of a review's first words are read.")
    sparsity: float = Field(0.05, ge=0, description="The penalty on the mean attention gate.")
    own_rating_loss: float = Field(0.5, ge=0, description="The weight of reading each review's rating from its words.")

    def search(self) -> Space:
        return super().search() | {
            "filters": (4, 8, 16, 32),
            "dropout": Range(0, 0.6),
            "word_dropout": Range(0, 0.4),
            "own_rating_loss": Range(0, 1),
        }
