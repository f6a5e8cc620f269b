"""A request for clicks."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StrictStr

from heedful.explain.messages import MAX_CANDIDATES, MAX_HISTORY, Id, Strict, bounded
from heedful.tasks.history import ItemEntry, UserRequest, id_as_entry

MAX_TITLE_CHARACTERS = 2_000
MAX_MENTIONS, MAX_MENTIONS_IN_ALL = 100, 40_000


class Mention(Strict):
    entity_id: Id
    text: Id | None = Field(None, description="The title's words for the entity. Default: the whole title.")


class Article(ItemEntry):
    title: StrictStr | None = Field(None, max_length=MAX_TITLE_CHARACTERS, description="Default: the catalogue's.")
    mentions: list[Mention] | None = bounded(
        None, MAX_MENTIONS, "If absent, the title is linked by the entity names already known."
    )


Entry = Annotated[Article, BeforeValidator(id_as_entry, json_schema_input_type=Id | Article)]


class ClickRequest(UserRequest):
    history: list[Entry] | None = bounded(None, MAX_HISTORY, "Clicks, in place of stored ones.")
    recent: list[Entry] = bounded([], MAX_HISTORY, "Clicks that follow the history.")
    candidates: list[Entry] = bounded(..., MAX_CANDIDATES, "The articles to score.")
