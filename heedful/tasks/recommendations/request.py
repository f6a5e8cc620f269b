"""A request for recommendations."""

from typing import Annotated

from pydantic import Tag

from heedful.explain.messages import FIRST_THAT_FITS, MAX_CANDIDATES, MAX_HISTORY, Id, bounded
from heedful.tasks.recommenders.request import ItemEntry, UserRequest

Entry = Annotated[Id | Annotated[ItemEntry, Tag("<entry>")], FIRST_THAT_FITS]


class RecommendationRequest(UserRequest):
    history: list[Entry] | None = bounded(None, MAX_HISTORY, "Items, in place of stored ones.")
    recent: list[Entry] = bounded([], MAX_HISTORY, "Items that follow the history.")
    candidates: list[Id] | None = bounded(
        None, MAX_CANDIDATES, "Score exactly these. Default: every item not yet seen."
    )
