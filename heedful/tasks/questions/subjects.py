"""What a question can be about. A subject knows its columns and its fields, and the task is the same for all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from PIL import Image

from heedful.errors import RequestError
from heedful.features.corpus import TextField, fields_of
from heedful.features.images import Unreadable
from heedful.features.text import words_of
from heedful.tasks.pictures.files import Source, as_base64, digests_of, example_picture, picture_in, sent, source_of
from heedful.tasks.questions.request import MAX_STORY, QuestionRequest
from heedful.tasks.sentences.table import letters_of


class Subject(ABC):
    COLUMN: ClassVar[str]
    PLURAL: ClassVar[str]
    FIELDS: ClassVar[tuple[str, ...]]  # of a request. The first takes a table's cell
    OPTIONAL: ClassVar[tuple[str, ...]] = ()  # columns

    @abstractmethod
    def value_of(self, cell: str, folder: Path) -> Any:
        """For the request's field. Raises Unreadable."""

    @abstractmethod
    def identities(self, values: pd.Series) -> pd.Series:
        """Equal for subjects that must stay in one part of the split."""

    @abstractmethod
    def given(self, request: QuestionRequest) -> Any:
        """Checked against the limits, before any work on it."""

    @abstractmethod
    def example(self, text: str) -> dict[str, Any]: ...

    def texts(self, given: Any) -> list[TextField]:
        return []


class Story(Subject):
    COLUMN, PLURAL, FIELDS = "story", "stories", ("story", "sentences", "feedback")
    OPTIONAL = ("feedback", "follow_up", "supporting")

    def value_of(self, cell: str, folder: Path) -> str:
        if len(cell) > MAX_STORY:
            raise Unreadable(f"it has more than {MAX_STORY:,} characters")
        return cell

    def identities(self, values: pd.Series) -> pd.Series:
        """A story that goes on from another is the same story."""
        letters, beginnings, beginning = letters_of(values.astype(str)), {}, None
        for text in sorted(letters.unique()):
            beginnings[text] = beginning = beginning if beginning and text.startswith(beginning) else text
        return letters.map(beginnings)

    def given(self, request: QuestionRequest) -> list[TextField]:
        if (request.story is None) == (request.sentences is None):
            raise RequestError("/story", "This model reads a story. Give either `story` or `sentences`.")
        if sum(map(len, request.sentences or ())) > MAX_STORY:
            raise RequestError("/sentences", f"A story may have {MAX_STORY:,} characters.")
        if request.story is not None and not words_of(request.story, 1):
            raise RequestError("/story", "The story has no words.")
        reply = [TextField("/feedback", request.feedback)] if request.feedback else []
        return reply + fields_of("story", request.story or request.sentences or "")

    def texts(self, given: list[TextField]) -> list[TextField]:
        return given

    def example(self, text: str) -> dict[str, Any]:
        return {"story": text}


class Media(Subject):
    def value_of(self, cell: str, folder: Path) -> Source:
        return source_of(cell, folder)

    def identities(self, values: pd.Series) -> pd.Series:
        return digests_of(values)


class Picture(Media):
    COLUMN, PLURAL, FIELDS = "image", "images", ("image",)

    def given(self, request: QuestionRequest) -> Source:
        return picture_in(request.image)

    def example(self, text: str) -> dict[str, Any]:
        return {"image": example_picture()}


class Clip(Media):
    COLUMN, PLURAL, FIELDS = "video", "clips", ("frames",)

    def given(self, request: QuestionRequest) -> Source | tuple[bytes, ...]:
        if not (frames := request.frames):
            raise RequestError("/frames", "This model reads a clip. Give `frames`, each a picture as base64 text.")
        return (
            tuple(sent({f"/frames/{n}": own for n, own in enumerate(frames)})) if isinstance(frames, list) else frames
        )

    def example(self, text: str) -> dict[str, Any]:
        return {"frames": [as_base64(Image.new("RGB", (32, 32), colour)) for colour in ("black", "green", "white")]}
