"""A request for ratings."""

from typing import Annotated, NotRequired

from pydantic import Field, StrictFloat, StrictStr

from heedful.explain.messages import MAX_CANDIDATES, MAX_HISTORY, LabelId, bounded, entry
from heedful.tasks.recommenders.request import ItemEntry, UserRequest

MAX_REVIEW_CHARACTERS = 50_000


@entry
class Review(ItemEntry):
    rating: StrictFloat
    text: NotRequired[Annotated[StrictStr | None, Field(max_length=MAX_REVIEW_CHARACTERS)]]


class RatingRequest(UserRequest):
    history: list[Review] | None = bounded(None, MAX_HISTORY, "Reviews, in place of stored ones.")
    recent: list[Review] = bounded([], MAX_HISTORY, "Reviews that follow the history.")
    candidates: list[LabelId] = bounded(..., MAX_CANDIDATES, "The items to rate.")
