"""A request for recommendations."""

from typing import Annotated

from pydantic import BeforeValidator

from heedful.explain.messages import MAX_CANDIDATES, MAX_HISTORY, Id, bounded
from heedful.tasks.history import ItemEntry, UserRequest, id_as_entry

Entry = Annotated[ItemEntry, BeforeValidator(id_as_entry, json_schema_input_type=Id | ItemEntry)]


class RecommendationRequest(UserRequest):
    history: list[Entry] | None = bounded(None, MAX_HISTORY, "Items, in place of stored ones.")
    recent: list[Entry] = bounded([], MAX_HISTORY, "Items that follow the history.")
    candidates: list[Id] | None = bounded(
        None, MAX_CANDIDATES, "Score exactly these. Default: every item not yet seen."
    )
