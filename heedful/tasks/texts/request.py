"""What a text is to be written for."""

from typing import Annotated

from pydantic import Field, StrictFloat, StrictStr

from heedful.explain.messages import Id, Request, bounded
from heedful.tasks.pictures.files import SIZE_OF_A_PICTURE, SentPicture

MAX_CHARACTERS, MAX_TOKENS = 2_000, 200  # of a source or a text
MAX_WRITTEN, MAX_GIVEN = 10, 100  # texts
MAX_CHANNELS, MAX_VALUES = 64, 1_000_000  # of a series
VALUES_AN_INPUT = 20
TOO_LONG = f"more than {MAX_TOKENS} words and marks, or {MAX_CHARACTERS:,} characters, which is the limit."

Text = Annotated[StrictStr, Field(max_length=MAX_CHARACTERS)]
Channel = Annotated[list[StrictFloat | None], Field(max_length=MAX_VALUES, fail_fast=True)]


class TextsRequest(Request):
    """In a request that is made from a table, `image` is a path or a file's bytes, and a channel is an array."""

    source: Text | None = Field(None, description="The sentence or title to translate or rewrite.")
    image: SentPicture | None = Field(None, description="A picture's file, as base64 text.")
    series: dict[Id, Channel] | None = Field(
        None, max_length=MAX_CHANNELS, description="Each channel's values in order of time, with null for a gap."
    )
    candidates: list[Text] | None = bounded(None, MAX_GIVEN, "Score these texts, and write none.")
    exclude: list[Text] = bounded([], MAX_WRITTEN, "Texts to leave out.")
    k: int | None = Field(
        None,
        ge=1,
        title="Texts (k)",
        description=f"Default: all candidates, or else 1. It writes at most {MAX_WRITTEN}.",
    )

    def size(self) -> int:
        values = sum(map(len, (self.series or {}).values()))
        return (
            super().size() + len(self.source or "") + values // VALUES_AN_INPUT + SIZE_OF_A_PICTURE * bool(self.image)
        )
