"""What a task supplies so that its models can predict and explain: reading a request, and scoring under masks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from heedful.errors import RequestError
from heedful.explain.bare import BareScores, Fields
from heedful.explain.messages import DEFAULT_K, MAX_IGNORED, Request
from heedful.explain.nodes import Node
from heedful.ragged import Bools, Floats, Ints
from heedful.ranking import best_first

T = TypeVar("T")
R = TypeVar("R", bound=Request)


@dataclass
class Inputs:
    """A request's inputs as they are read: the pointers of those in use, and the rest with their reasons."""

    pointers: list[str] = field(default_factory=list)
    ignored: list[dict[str, str]] = field(default_factory=list)
    tallies: dict[str, tuple[int, int]] = field(default_factory=dict)  # for `Usage`

    def use(self, pointer: str) -> int:
        """Returns the input's column in a keep-mask."""
        self.pointers.append(pointer)
        return len(self.pointers) - 1

    def ignore(self, pointer: str, reason: str) -> None:
        if len(self.ignored) == MAX_IGNORED:
            raise RequestError(pointer, f"More than {MAX_IGNORED:,} inputs cannot be used. This one is {reason}.")
        self.ignored.append({"input": pointer, "reason": reason})

    def tally(self, column: str, n_values: int, n_usable: int) -> None:
        values, unusable = self.tallies.get(column, (0, 0))
        self.tallies[column] = (values + n_values, unusable + n_values - n_usable)


@dataclass
class Reading(Generic[T]):
    inputs: Inputs
    labels: Ints  # the rows of the labels to rank
    default_k: int
    content: T
    left_out: Sequence[int] = ()  # places in `labels` that are scored with the rest, but never predicted

    def best(self, scores: Floats, k: int) -> Ints:
        best, left_out = best_first(scores, k + len(self.left_out)), set(self.left_out)
        return best[[place not in left_out for place in best.tolist()]][:k] if left_out else best


@dataclass
class Trial(Generic[T]):
    """One reading, to be scored for some labels under each row of `keep`."""

    reading: Reading[T]
    keep: Bools  # masks x inputs
    labels: Ints


@dataclass(frozen=True)
class Attended:
    """Things that one attention chooses between, and one label's score with any of them taken away."""

    kind: str
    attention: Floats
    score: Callable[[Bools], Floats]  # from masks x things


class Scorer(ABC, Generic[R, T]):
    request_type: type[R]
    BARE_FIELDS: frozenset[str]  # those that `score_bare` reads

    @abstractmethod
    def read(self, request: R) -> Reading[T]:
        """Never looks at `without`, so that nothing takes a removed input's place. May raise RequestError."""

    @abstractmethod
    def score(self, trials: Sequence[Trial[T]]) -> list[Floats]:
        """For each trial, final scores as masks x labels."""

    @abstractmethod
    def score_bare(self, requests: Sequence[Fields]) -> BareScores | None:
        """The scores of those that are regular, if any are."""

    @abstractmethod
    def evidence(self, trial: Trial[T]) -> list[list[Node]]:
        """For each label, the inputs that the trial's one mask keeps, with their attention."""

    @abstractmethod
    def label(self, reading: Reading[T], row: int) -> tuple[str, str | None]:
        """A label's id and name."""

    @abstractmethod
    def example(self) -> dict[str, Any]:
        """A request to start from, made up from the vocabulary and never taken from a person."""

    @abstractmethod
    def directory(self) -> dict[str, str]:
        """The name of every code or item that a request can hold."""

    def described(self) -> dict[str, Any]:
        """What else a form needs to know of this model's requests."""
        return {}

    def pictures(self, ids: Iterable[str]) -> dict[str, bytes]:
        """JPEG thumbnails of those items that have one."""
        return {}

    def learnt_tables(self) -> dict[str, pd.DataFrame]:
        """What can be exported for analysis elsewhere."""
        return {}

    def attended(self, trial: Trial[T]) -> Attended | None:
        """For a trial of one mask and one label. A model whose attention lies inside its inputs overrides this."""
        nodes = [node for node in self.evidence(trial)[0] if node["attention"] is not None]
        columns = [trial.reading.inputs.pointers.index(node["input"]) for node in nodes]

        def score(masks: Bools) -> Floats:
            return self.score_masked(trial, columns, masks)[:, 0]

        return Attended(nodes[0]["kind"], np.array([node["attention"] for node in nodes]), score) if nodes else None

    def score_masked(self, trial: Trial[T], columns: Sequence[int], masks: Bools) -> Floats:
        """The trial's one mask, with these columns set as in each row of `masks`."""
        keep = np.repeat(trial.keep, len(masks), axis=0)
        keep[:, columns] = masks
        return self.score([Trial(trial.reading, keep, trial.labels)])[0]

    def effects(self, trial: Trial[T], columns: Sequence[int]) -> Floats:
        """Columns x labels."""
        scores = self.score_masked(trial, columns, ~np.eye(len(columns) + 1, len(columns), k=-1, dtype=bool))
        return scores[0] - scores[1:]


AnyScorer = Scorer[Any, Any]


def choose_labels(
    n_labels: int,
    row_of: Callable[[str, str], int],
    candidates: Sequence[str] | None,
    exclude: Sequence[str],
    inputs: Inputs,
) -> tuple[Ints, int]:
    """The rows to rank, and how many of them a request gets by default. `row_of` takes a pointer and its text."""
    chosen: dict[str, dict[int, None]] = {"candidates": {}, "exclude": {}}
    for field_, labels in (("candidates", candidates or ()), ("exclude", exclude)):
        for position, label in enumerate(labels):
            if (row := row_of(pointer := f"/{field_}/{position}", label)) < 0:
                inputs.ignore(pointer, "not one that this model can predict")
            elif row in chosen[field_] and field_ == "candidates":
                inputs.ignore(pointer, "repeated")
            else:
                chosen[field_][row] = None
    asked, excluded = (np.fromiter(rows, np.int64) for rows in chosen.values())
    if candidates is None:
        return np.delete(np.arange(n_labels), excluded), DEFAULT_K
    rows = np.setdiff1d(asked, excluded)
    return rows, len(rows)
