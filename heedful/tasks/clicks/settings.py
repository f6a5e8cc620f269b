"""The settings that every clicks model has."""

from pydantic import Field

from heedful.features.limits import MAX_WINDOW
from heedful.tasks.recommenders.settings import RecommenderSettings


class ClickSettings(RecommenderSettings):
    window: int = Field(50, ge=1, le=MAX_WINDOW, description="How many of the newest clicks are used.")
    title_words: int = Field(32, ge=1, le=MAX_WINDOW, description="How many of a title's first words are read.")
    negatives: int = Field(4, ge=1, le=1000, description="Unclicked articles for each click, in a training step.")
    hops: int = Field(2, ge=1, le=100, description="Keep the entities within this many edges of a mentioned entity.")
    verb: str = Field("read", max_length=40, description="In reasons, what a reader did: Because you read ...")
