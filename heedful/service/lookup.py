"""Codes and items by name, for the inspector's form."""

from pydantic import BaseModel, Field

from heedful.explain.messages import Id, Strict, bounded
from heedful.inspector.pages import picture_url
from heedful.tasks.model import AnyModel

MAX_MATCHES = 12
MAX_WORDS = 8


class Lookup(Strict):
    model: Id
    text: Id = Field("", description="Words that a name or id must all hold.")
    ids: list[Id] = bounded([], 1_000, "Or the ids to name.")
    pictures: bool = False


class Found(BaseModel):
    id: str
    name: str
    picture: str | None = Field(None, description="A thumbnail as a data URL.")


class Findings(BaseModel):
    found: list[Found]


class Directory:
    def __init__(self, scorer: AnyModel) -> None:
        self.scorer, self.names = scorer, scorer.task.directory()
        self.keys = {id_: searchable(f"{id_} {name}") for id_, name in self.names.items()}

    def look_up(self, lookup: Lookup) -> Findings:
        ids = [id_ for id_ in lookup.ids if id_ in self.names] + self.search(lookup.text)
        pictures = self.scorer.pictures(ids) if lookup.pictures else {}
        urls = {id_: picture_url(jpeg) for id_, jpeg in pictures.items()}
        return Findings(found=[Found(id=id_, name=self.names[id_], picture=urls.get(id_)) for id_ in ids])

    def search(self, text: str) -> list[str]:
        """An exact id first, and then the shortest names, which are the most general."""
        if not (words := searchable(text).split()[:MAX_WORDS]):
            return []
        # Most keys lack the first word, and testing it alone is much cheaper than starting `all`.
        matches = [id_ for id_, key in self.keys.items() if words[0] in key and all(word in key for word in words)]
        matches.sort(key=lambda id_: (searchable(id_.rpartition(":")[2]) != words[0], len(self.names[id_])))
        return matches[:MAX_MATCHES]


def searchable(text: str) -> str:
    return text.casefold().replace(".", "")
