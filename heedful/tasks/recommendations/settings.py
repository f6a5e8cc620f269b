"""The settings that every recommendations model has."""

from pydantic import Field

from heedful.features.limits import MAX_WINDOW
from heedful.tasks.recommenders.settings import RecommenderSettings


class RecommendationSettings(RecommenderSettings):
    window: int = Field(50, ge=1, le=MAX_WINDOW, description="How many of the newest items are attended to.")
    horizon: int = Field(5, ge=1, le=1000, description="How many next items a history is trained and measured on.")
    verb: str = Field("chose", max_length=40, description="In reasons, what a user did: Because you chose ...")
