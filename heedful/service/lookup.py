"""What the inspector asks for besides predictions: codes and items by name, and a model's report."""

from pydantic import BaseModel, Field

from heedful.explain.messages import Id, Searched, Strict, bounded
from heedful.features.search import Directory
from heedful.inspector.pages import picture_url
from heedful.tasks.model import AnyModel

MAX_MATCHES = 12


class OfModel(Strict):
    model: Id


class Lookup(OfModel):
    text: Id = Field("", description="Words of a name, or an id as a request would give it.")
    ids: list[Id] = bounded([], 1_000, "Or the ids to name.")
    among: Searched = Field("inputs", description="What a history holds, or what the model predicts.")
    pictures: bool = False


class Report(BaseModel):
    html: str = Field(description="A page that loads nothing else.")


class Found(BaseModel):
    id: str
    name: str
    usable: bool = Field(description="False if the model would ignore it.")
    note: str | None = Field(description="Why it would, or how else it is read.")
    picture: str | None = Field(None, description="A thumbnail as a data URL.")


class Findings(BaseModel):
    found: list[Found]
    more: int = Field(description="How many further matches `text` has.")
    guessed: bool = Field(description="Whether nothing matched, so that these are similar spellings.")
    certain: str | None = Field(description="The id that `text` means, if there is no doubt and the model can use it.")


def look_up(lookup: Lookup, directory: Directory, model: AnyModel) -> Findings:
    matches = directory.search(lookup.text, MAX_MATCHES)
    named = [(given, ids[0]) for given in lookup.ids if len(ids := directory.read(given)) == 1]
    pairs = named + [(id_, id_) for id_ in matches.ids]
    pictures = model.pictures([id_ for _, id_ in pairs]) if lookup.pictures else {}
    found = [
        Found(
            id=given,
            name=directory.name(id_),
            usable=(status := directory.status(id_)).is_usable,
            note=status.note,
            picture=picture_url(pictures[id_]) if id_ in pictures else None,
        )
        for given, id_ in pairs
    ]
    return Findings(found=found, more=matches.more, guessed=matches.are_guesses, certain=matches.certain)
