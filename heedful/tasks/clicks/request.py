"""A request for clicks."""

from typing import Annotated, NotRequired

from pydantic import Field, StrictStr, Tag
from typing_extensions import TypedDict

from heedful.explain.messages import FIRST_THAT_FITS, MAX_CANDIDATES, MAX_HISTORY, Id, InputId, bounded, entry
from heedful.tasks.recommenders.request import ItemEntry, UserRequest

MAX_TITLE_CHARACTERS = 2_000
MAX_MENTIONS, MAX_MENTIONS_IN_ALL = 100, 40_000


@entry
class Mention(TypedDict):
    entity_id: Id
    text: NotRequired[
        Annotated[Id | None, Field(description="The title's words for the entity. Default: the whole title.")]
    ]


@entry
class Article(ItemEntry, total=False):
    title: Annotated[StrictStr | None, Field(max_length=MAX_TITLE_CHARACTERS, description="Default: the catalogue's.")]
    mentions: Annotated[
        list[Mention] | None,
        bounded(..., MAX_MENTIONS, "If absent, the title is linked by the entity names already known."),
    ]


Entry = Annotated[InputId | Annotated[Article, Tag("<entry>")], FIRST_THAT_FITS]


class ClickRequest(UserRequest):
    history: list[Entry] | None = bounded(None, MAX_HISTORY, "Clicks, in place of stored ones.")
    recent: list[Entry] = bounded([], MAX_HISTORY, "Clicks that follow the history.")
    candidates: list[Entry] = bounded(..., MAX_CANDIDATES, "The articles to score.")
