"""What a recommender's requests share."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from heedful.explain.messages import Id, InputId, Request, entry
from heedful.tasks.moments import Time


@entry
class ItemEntry(TypedDict):
    item_id: InputId
    time: NotRequired[
        Annotated[Time, Field(description="An ISO 8601 date or timestamp, or a number that puts entries in order.")]
    ]


class UserRequest(Request):
    user_id: Id | None = Field(
        None,
        title="Known user",
        description="A known user's stored history is used unless `history` is given.",
        json_schema_extra={"x-supplies": "history"},
    )
    history: Sequence[Any] | None = None
    recent: Sequence[Any] = []
    candidates: Sequence[Any] | None = None
