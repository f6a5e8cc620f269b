"""A request for recommendations."""

from typing import Annotated

from pydantic import Field, StrictBool, StrictFloat, StrictInt, Tag
from typing_extensions import TypedDict

from heedful.explain.messages import FIRST_THAT_FITS, MAX_CANDIDATES, MAX_HISTORY, Id, InputId, bounded, entry
from heedful.features.limits import MAX_WIDTH
from heedful.tasks.moments import Time
from heedful.tasks.recommenders.request import ItemEntry, UserRequest

MAX_COMPONENTS, MAX_SIMILAR, MAX_COLUMNS, MAX_VALUES = 100, 100, 100, 10_000

Value = Id | StrictBool | StrictInt | StrictFloat
Values = Annotated[list[Value], Field(min_length=1, max_length=MAX_VALUES, fail_fast=True), Tag("<values>")]
Bounds = TypedDict(
    "Bounds", {"min": Value | None, "max": Value | None, "all": Values, "not": Value | Values}, total=False
)
entry(Bounds)
Condition = Value | Values | Annotated[Bounds, Tag("<bounds>")]
Vector = Annotated[list[StrictFloat], bounded(..., MAX_WIDTH)]


@entry
class Item(ItemEntry, total=False):
    event: Id | None
    rating: StrictFloat | None
    title: Annotated[Id | None, Field(description="Of an item that is not in the catalogue, as are the next two.")]
    tags: Annotated[list[Id] | None, bounded(..., MAX_COMPONENTS)]
    vectors: Annotated[list[Vector] | None, bounded(..., MAX_COMPONENTS)]


Entry = Annotated[InputId | Annotated[Item, Tag("<entry>")], FIRST_THAT_FITS]
SimilarItems = Annotated[list[InputId], Field(min_length=1, max_length=MAX_SIMILAR, fail_fast=True), Tag("<items>")]


class RecommendationRequest(UserRequest):
    history: list[Entry] | None = bounded(None, MAX_HISTORY, "Items, in place of stored ones.")
    recent: list[Entry] = bounded([], MAX_HISTORY, "Items that follow the history.")
    attributes: dict[Id, Value | None] | None = Field(
        None, max_length=MAX_COLUMNS, description="Columns of the users table, in place of stored ones."
    )
    candidates: list[Entry] | None = bounded(
        None, MAX_CANDIDATES, "Score exactly these. Default: every available item not yet seen."
    )
    filter: dict[Id, Condition] | None = Field(
        None,
        max_length=MAX_COLUMNS,
        description="For `tag` or a column of items: values, or `min`, `max`, `all`, `not`.",
    )
    at: Time = Field(None, description="When the items must be available. Default: now.")
    include_seen: StrictBool | None = Field(None, description="Default: only if the model was trained with repeats.")
    diversity: float = Field(0, ge=0, le=1, description="How far to prefer items unlike those already listed.")
    similar_to: InputId | SimilarItems | None = Field(
        None, description="Rank by likeness to these, and not by the history."
    )
