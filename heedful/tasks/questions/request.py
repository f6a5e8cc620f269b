"""A question, and what it is about."""

from typing import Annotated

from pydantic import Field, StrictStr

from heedful.explain.messages import MAX_CANDIDATES, LabelId, Request, bounded
from heedful.tasks.pictures.files import SIZE_OF_A_PICTURE, SentPicture
from heedful.tasks.sentences.request import CHARACTERS_AN_INPUT, Question

MAX_STORY, MAX_STORY_SENTENCES = 100_000, 1_000
MAX_FRAMES = 32

Story = Annotated[StrictStr, Field(max_length=MAX_STORY)]


class QuestionRequest(Request):
    """In a request that is made from a table, `image` and `frames` are a path or a file's bytes."""

    question: Question
    story: Story | None = Field(None, description="A line break always ends a sentence.")
    sentences: list[Story] | None = bounded(None, MAX_STORY_SENTENCES, "In place of `story`.")
    feedback: Question | None = Field(None, description="Your reply, if the model asked back.")
    image: SentPicture | None = Field(None, description="A picture's file, as base64 text.")
    frames: list[SentPicture] | None = bounded(None, MAX_FRAMES, "A clip's frames in order, each as base64 text.")
    candidates: list[LabelId] | None = bounded(None, MAX_CANDIDATES, "Score exactly these answers.")

    def size(self) -> int:
        characters = sum(map(len, self.sentences or [self.story or ""]))
        return super().size() + characters // CHARACTERS_AN_INPUT + SIZE_OF_A_PICTURE * bool(self.image or self.frames)
