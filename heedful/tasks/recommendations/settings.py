"""ACF's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from heedful.features.limits import MAX_WINDOW
from heedful.models.acf import AcfShape
from heedful.tasks.recommenders.settings import RecommenderSettings
from heedful.tasks.settings import Range, Settings, Space


class AcfSettings(AcfShape, RecommenderSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        "loss": "bpr",
        "recency": False,
        "content": False,
        "dropout": 0.0,
        "user_dropout": 0.0,
        "item_dropout": 0.0,
        "averaging": 0.0,
    }

    epochs: int = Settings.with_default("epochs", 12)
    batch_size: int = Settings.with_default("batch_size", 512)
    learning_rate: float = Settings.with_default("learning_rate", 0.015)
    weight_decay: float = Settings.with_default("weight_decay", 0.45)
    averaging: float = Settings.with_default("averaging", 1.0)
    window: int = Field(50, ge=1, le=MAX_WINDOW, description="How many of the newest items are attended to.")
    horizon: int = Field(5, ge=1, le=1000, description="How many next items a history is trained and measured on.")
    loss: Literal["softmax", "bpr"] = Field("softmax", description="`bpr` compares each item with one unseen item.")
    softmax_items: int = Field(4096, ge=1, description="With more items than this, the softmax is over a sample.")
    components: bool = Field(True, description="Use tags, vectors and images.")
    tag_separator: str | None = Field(
        None, min_length=1, description="What parts several tags in a cell, `space` or `none`. Default: from the data."
    )
    image_model: str = Field(
        "microsoft/resnet-50", description="A Hugging Face model's name or folder, or `pixels` for plain colours."
    )

    def search(self) -> Space:
        return super().search() | {
            "width": (32, 64, 128),
            "dropout": Range(0, 0.6),
            "user_dropout": Range(0.3, 0.95),
            "item_dropout": Range(0, 0.4),
        }
