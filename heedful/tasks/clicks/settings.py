"""DKN's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from heedful.features.limits import MAX_WIDTH, MAX_WINDOW
from heedful.models.dkn import DknShape
from heedful.tasks.recommenders.settings import RecommenderSettings
from heedful.tasks.settings import Range, Settings, Space
from heedful.tasks.words import WordSettings


class DknSettings(DknShape, WordSettings, RecommenderSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        "heads": "mlp",
        "loss": "logistic",
        "graph_model": "transd",
        "width": 100,
        "graph_width": 100,
        "filters": 100,
        "word_dropout": 0.0,
        "entity_dropout": 0.0,
        "hops": 1,
        "recency": False,
        "averaging": 0.0,
    }

    epochs: int = Settings.with_default("epochs", 10)
    batch_size: int = Settings.with_default("batch_size", 256)
    learning_rate: float = Settings.with_default("learning_rate", 0.001)
    window: int = Field(50, ge=1, le=MAX_WINDOW, description="How many of the newest clicks are used.")
    title_words: int = Field(32, ge=1, le=MAX_WINDOW, description="How many of a title's first words are read.")
    negatives: int = Field(4, ge=1, le=1000, description="Unclicked articles for each click, in a training step.")
    loss: Literal["ranking", "logistic"] = Field(
        "ranking", description="`ranking` adds a softmax over each impression to the logistic loss."
    )
    graph_model: Literal["transe", "transh", "transr", "transd"] = Field("transe", description="Embeds the graph.")
    graph_width: int = Field(64, ge=1, le=MAX_WIDTH, description="Size of entity embeddings.")
    graph_epochs: int = Field(30, ge=1, description="Passes over the triples.")
    hops: int = Field(2, ge=1, le=100, description="How far from the mentioned entities the graph is kept.")

    def search(self) -> Space:
        return super().search() | {
            "filters": (24, 48, 96),
            "word_dropout": Range(0, 0.6),
            "entity_dropout": Range(0, 0.6),
            "heads": ("dot", "mlp"),
        }
