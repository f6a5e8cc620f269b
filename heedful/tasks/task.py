"""A task owns the question: it reads tables and requests, and judges outputs. It names no network."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import NothingUnseen
from heedful.evaluation.metrics import Evaluation
from heedful.evaluation.sections import Section
from heedful.explain.cases import Cases
from heedful.explain.messages import RawRequest, Request, Searched
from heedful.explain.nodes import Node
from heedful.explain.predictor import AnyPredictor
from heedful.explain.reasons import Topic, each_input
from heedful.explain.schema import Schema
from heedful.features.search import Directory
from heedful.features.splits import Part
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ints
from heedful.tables.dataset import Dataset, Layout, Prepared
from heedful.tables.table import TableSpec
from heedful.tasks.rows import Rows
from heedful.tasks.settings import Settings

X = TypeVar("X")


@dataclass(frozen=True)
class Split(Generic[X]):
    """A training table's examples, and the rows of each part."""

    examples: X
    parts: dict[Part, Ints]
    sentence: str  # how they were split, for the report


class Task(ABC, Generic[X]):
    """An instance is what one bundle knows of the task, such as its labels, items and stored histories.

    X holds a table's examples, whether to train on, to measure or to score.
    """

    request_type: ClassVar[type[Request]]
    PERSON: ClassVar[str]  # the column whose rows batch scoring keeps together
    PEOPLE: ClassVar[str] = "people"  # what its values are
    NEEDS_PERSON: ClassVar[bool] = True  # or else rows without one reach `requests` too, which refuses them
    SIDE_TABLES: ClassVar[tuple[str, ...]] = ()  # which scoring reads whole, and sends to every worker
    MAY_BE_NEW: ClassVar[tuple[str, ...]] = ()  # columns whose unknown values do not stop `evaluate`
    # Where scores are probabilities: whether `calibrate` fits a line for each label, or one for all.
    CALIBRATES: ClassVar[Literal["each label", "all labels"] | None] = None
    SHARES_EFFECTS: ClassVar[bool] = True  # whether a run measures mean effects, for `shared_effects` to choose from
    UNITS: ClassVar[tuple[str, ...]] = ()  # what `score --per` takes
    DETAILS: ClassVar[tuple[str, ...]] = ()  # the columns that `--per` and `--top` add
    RESPONSE_COLUMNS: ClassVar[tuple[str, ...]] = ()  # numbers of a whole response: `delay_low` is its delay's `low`

    settings: Settings

    @staticmethod
    @abstractmethod
    def layout(settings: Any) -> Layout: ...

    @classmethod
    def scoring_table(cls, settings: Any) -> TableSpec:
        """The first table's columns, less those that only training needs."""
        return cls.layout(settings.for_scoring()).tables[0]

    @classmethod
    def person_tables(cls, settings: Any) -> tuple[TableSpec, ...]:
        """The other tables whose rows scoring keeps together with each person's."""
        return ()

    @staticmethod
    @abstractmethod
    def write_sample(folder: Path) -> None: ...

    @classmethod
    def prepare(cls, dataset: Dataset, settings: Any) -> Prepared | None:
        """The first step of `fit`, for a task with grouped tables. It can be kept, and found in `dataset.prepared`."""
        return None

    @classmethod
    def preparation(cls, settings: Any, seed: int) -> dict[str, Any]:
        """What the tables as read, their digest and `prepare` depend on, besides the files."""
        return {}

    @classmethod
    @abstractmethod
    def fit(cls, dataset: Dataset, settings: Any, seed: int) -> tuple[Self, Split[X]]:
        """Splits the data, and learns vocabularies from the training part alone."""

    def refit(self, split: Split[X]) -> tuple[Self, Split[X]] | None:
        """For the model that is kept, if that is not the one that was measured."""
        return None

    @abstractmethod
    def save(self, contents: Contents, split: Split[X]) -> None:
        """Also fits any baselines that are kept, which checking the data need not wait for."""

    @classmethod
    @abstractmethod
    def load(cls, contents: Contents, settings: Any) -> Self: ...

    def updated(self, dataset: Dataset, settings: Any) -> Self:
        """With what it stores extended by these tables, any of which may be missing. Stored rows keep their numbers."""
        raise NotImplementedError

    def held(self) -> dict[str, int]:
        """How many things of each kind it stores. A task that stores none cannot be updated."""
        return {}

    def stored_users(self) -> Vocabulary:
        return Vocabulary([])

    def only(self, users: Ints) -> Self:
        """With nothing of its other stored users."""
        raise NotImplementedError

    @abstractmethod
    def read(self, requests: Sequence[Any]) -> Cases: ...

    def with_side_tables(self, dataset: Dataset) -> Self:
        return self

    @abstractmethod
    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        """At least one request or refusal for every person, in the order in which they first appear."""

    def detailed_requests(self, rows: Rows, per: str | None) -> Iterator[tuple[RawRequest, dict[str, Any]]]:
        """Each with its DETAILS."""
        raise NotImplementedError

    @abstractmethod
    def held_out(self, dataset: Dataset, settings: Any) -> tuple[X, Ints]:
        """The examples of other data, and those of their rows that the model can fairly be measured on."""

    @abstractmethod
    def identify(self, examples: X) -> pd.DataFrame:
        """For each example, its person as `id`, and whatever else finds it again among another model's examples."""

    def unseen(self, examples: X, rows: Ints) -> Ints:
        """Those of `held_out`'s rows that the model is known not to have been trained on."""
        raise NothingUnseen("One of the models does not know whom it was trained on.")

    @abstractmethod
    def evaluate(self, predictor: AnyPredictor, examples: X, rows: Ints) -> Evaluation:
        """The predictor and the baselines, on the same rows."""

    @abstractmethod
    def example(self) -> dict[str, Any]:
        """A request to start from, made up from the vocabulary and never taken from a person."""

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterable[Topic]:
        """What the reasons for these labels may be about, in the task's own words."""
        return each_input(evidence, self.settings.not_in_reasons)

    def predicts(self) -> str | None:
        """In a sentence, where settings decide it."""
        return None

    def directory(self, among: Searched) -> Directory:
        """What a search finds for a field of type `InputId`, or of type `LabelId`."""
        return Directory([], [], np.zeros(0), lambda _: [])

    def described(self) -> dict[str, Any]:
        """What else `/v1/models` says of the model."""
        return {}

    def field_schemas(self) -> dict[str, Schema | None]:
        """By name, the JSON Schema of the request's fields that depend on the data. None is one that it cannot use."""
        return {}

    def regroup(self, effects: pd.DataFrame) -> pd.DataFrame:
        """For mean effects, where evidence with one id should count as several inputs."""
        return effects

    def shared_effects(self, effects: pd.DataFrame) -> pd.DataFrame:
        """The same for the mean effects that a run keeps, so under names that are nobody's own. By default, none."""
        return effects[:0]

    def effect_sections(self, effects: pd.DataFrame) -> list[Section]:
        """What else the report says of the effects on a sample of people."""
        return []


AnyTask = Task[Any]
