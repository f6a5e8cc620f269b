"""The settings that every recommendations model has."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from heedful.features.limits import MAX_WINDOW
from heedful.tasks.recommenders.feedback import Feedback, kind_of
from heedful.tasks.recommenders.settings import RecommenderSettings
from heedful.tasks.settings import listed

MAX_WEIGHT = 1_000_000


def weights_in(given: Any) -> dict[str, float]:
    pairs = given.items() if isinstance(given, Mapping) else (pair.rpartition(":")[::2] for pair in listed(given))
    try:
        weights = {kind_of(str(kind)): float(weight) for kind, weight in pairs}
    except (TypeError, ValueError):
        weights = {"": math.nan}
    if not all(kind and "," not in kind and abs(weight) <= MAX_WEIGHT for kind, weight in weights.items()):
        raise ValueError("Give each kind of event with its weight, as in view:1,cart:3,buy:10")
    if max(weights.values(), default=1) <= 0:
        raise ValueError("Some kind of event must have a weight above 0")
    return weights


def written_weights(given: Any) -> str:
    return ",".join(f"{kind}:{weight:g}" for kind, weight in sorted(weights_in(given).items()))


class RecommendationSettings(RecommenderSettings):
    window: int = Field(50, ge=1, le=MAX_WINDOW, description="How many of the newest items are attended to.")
    horizon: int = Field(5, ge=1, le=1000, description="How many next items a history is trained and measured on.")
    verb: str = Field("chose", max_length=40, description="In reasons, what a user did: Because you chose ...")
    events: Annotated[str, BeforeValidator(written_weights)] = Field(
        "", description="A weight for each `event`, as in view:1,buy:10. Below 0 is a dislike, and 0 leaves it out."
    )
    liked_from: float | None = Field(
        None, description="A lower `rating` is a dislike. Default: the middle of the scale."
    )
    repeats: bool | None = Field(
        None, description="Learn from a user's repeats of an item, and recommend it again. Default: if they are common."
    )
    tag_separator: str | None = Field(
        None, min_length=1, description="The separator of tags in a cell, or `space` or `none`. Default: from the data."
    )

    @property
    def feedback(self) -> Feedback:
        return Feedback(weights_in(self.events), self.liked_from, bool(self.repeats))
