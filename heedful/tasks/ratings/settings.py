"""The settings that every ratings model has."""

from pydantic import Field

from heedful.features.limits import MAX_WINDOW
from heedful.tasks.recommenders.settings import RecommenderSettings


class RatingSettings(RecommenderSettings):
    window: int = Field(
        30, ge=1, le=MAX_WINDOW, description="How many of a user's or an item's newest reviews are read."
    )
    review_words: int = Field(100, ge=1, le=MAX_WINDOW, description="How many of a review's first words are read.")
