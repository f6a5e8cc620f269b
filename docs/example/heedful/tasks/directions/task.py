"""The directions task: from "2 tab po bid" to "two tablets by mouth twice a day"."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation, Metrics, Truth, mean
from heedful.explain.cases import Cases
from heedful.explain.inputs import InputGroup, Inputs, members_of
from heedful.explain.messages import Id, Request, Requests, bounded
from heedful.explain.predictor import AnyPredictor
from heedful.explain.writer import choose_texts
from heedful.features.privacy import MIN_PATIENTS
from heedful.features.splits import Part, rows_by_part, split_people
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ints
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.table import TableSpec
from heedful.tasks.rows import Rows
from heedful.tasks.samples import write_tables
from heedful.tasks.settings import Settings
from heedful.tasks.task import Split, Task

MEANINGS = (
    {"1": "one", "2": "two", "3": "three", "4": "four"},
    {"tab": "tablets", "cap": "capsules", "gtt": "drops", "tsp": "teaspoons"},
    {"po": "by mouth", "sl": "under the tongue", "ng": "by tube"},
    {"qd": "once a day", "bid": "twice a day", "hs": "at bedtime", "prn": "as needed"},
)


class DirectionsRequest(Request):
    shorthand: list[Id] = bounded([], 100, "The order's words.")
    candidates: list[Id] | None = bounded(None, 20, "Score these texts, and write none.")


@dataclass(frozen=True)
class DirectionsCases(Cases):
    shorthand: InputGroup
    words: Ints  # for each of those inputs, its row in the vocabulary


@dataclass(frozen=True)
class DirectionsTask(Task[pd.DataFrame]):
    """An example is a row of the table."""

    request_type = DirectionsRequest
    PERSON = "order_id"

    settings: Settings
    words: Vocabulary
    commonest: str  # the baseline's answer to everything

    @staticmethod
    def layout(settings: Any) -> Layout:
        return Layout([TableSpec("orders", ("order_id", "shorthand", "text"))])

    @classmethod
    def scoring_table(cls, settings: Any) -> TableSpec:
        return TableSpec("orders", ("order_id", "shorthand"))

    @staticmethod
    def write_sample(folder: Path) -> None:
        write_tables(folder, generate(signal=True), {"shorthand": ["2", "tab", "po", "bid"]})

    @classmethod
    def fit(cls, dataset: Dataset, settings: Settings, seed: int) -> tuple[Self, Split[pd.DataFrame]]:
        orders = orders_in(dataset)
        copies, distinct = pd.factorize(orders["shorthand"])
        if len(distinct) < 20:
            raise UserError("Training needs 20 different orders or more.")
        shares = (settings.validation_share, settings.test_share)
        parts = rows_by_part(split_people(pd.Series(distinct), np.ones(len(distinct), bool), seed, *shares)[copies])
        training = orders.iloc[parts[Part.TRAINING]]
        counts = Counter(word for row in training["shorthand"] + " " + training["text"] for word in {*words_of(row)})
        words = Vocabulary.of(word for word, count in counts.items() if count >= MIN_PATIENTS)
        commonest = training["text"].value_counts().head(1).loc[lambda count: count >= MIN_PATIENTS]
        task = cls(settings, words, "".join(commonest.index))
        return task, Split(orders, parts, "Orders with the same shorthand are in the same part.")

    def save(self, contents: Contents, split: Split[pd.DataFrame]) -> None:
        contents.encoders.put_vocabulary("words", self.words)
        contents.facts["commonest"] = self.commonest

    @classmethod
    def load(cls, contents: Contents, settings: Settings) -> Self:
        return cls(settings, contents.encoders.vocabulary("words"), contents.facts["commonest"])

    def read(self, requests: Sequence[DirectionsRequest]) -> DirectionsCases:
        inputs = Inputs(len(requests))
        given, pointers = members_of("shorthand", [request.shorthand for request in requests])
        rows = self.words.rows(word.casefold() for word in given)
        used = inputs.ignore(pointers, {"not a word that this model knows": rows < 0})
        inputs.tally("shorthand", pointers.cases, pointers.cases[used])
        return DirectionsCases(inputs, choose_texts(requests, inputs), inputs.use(pointers.take(used)), rows[used])

    def requests(self, rows: Rows) -> Iterator[DirectionsRequest]:
        return map(request_for, rows.table["order_id"], rows.table["shorthand"])

    def held_out(self, dataset: Dataset, settings: Settings) -> tuple[pd.DataFrame, Ints]:
        return (orders := orders_in(dataset)), np.arange(len(orders))

    def identify(self, examples: pd.DataFrame) -> pd.DataFrame:
        return examples.rename(columns={"order_id": "id"})

    def evaluate(self, predictor: AnyPredictor, examples: pd.DataFrame, rows: Ints) -> Evaluation:
        ids, shorthand, truths = (examples[name].iloc[rows].tolist() for name in ("order_id", "shorthand", "text"))

        def measured(texts: list[str]) -> Metrics:
            return {
                "accuracy": mean(np.array([words_of(a) == words_of(b) for a, b in zip(texts, truths, strict=True)]))
            }

        def truth(n: int) -> Truth:
            return Truth(ids[n], {" ".join(words_of(truths[n])): 1.0}, others=0.0)

        requests = Requests(len(rows), lambda n: request_for(ids[n], shorthand[n]))
        model = measured([next(iter(scores)) for scores in predictor.scores(requests)])
        baselines = {"commonest_text": measured([self.commonest] * len(rows))}
        return Evaluation(Vocabulary.of(ids).rows(ids), "order", "accuracy", model, baselines, requests, truth)

    def example(self) -> dict[str, Any]:
        return {"shorthand": self.words.ids[:2]}


def orders_in(dataset: Dataset) -> pd.DataFrame:
    """Sorted, so that the order of a file's rows changes nothing."""
    table = dataset.summary.drop_incomplete(dataset.tables["orders"], "orders", "order_id", "shorthand", "text")
    return table.frame.sort_values(["order_id", "shorthand", "text"])


def request_for(order: str, shorthand: str) -> DirectionsRequest:
    return DirectionsRequest.unchecked(id=order, shorthand=words_of(shorthand))


def generate(signal: bool) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    orders = [[rng.choice(list(choices)) for choices in MEANINGS] for _ in range(800)]
    texts = [" ".join(choices[word] for choices, word in zip(MEANINGS, order, strict=True)) for order in orders]
    shorthand = [" ".join(rng.permutation(order)) for order in orders]
    columns = {"shorthand": shorthand, "text": texts if signal else rng.permutation(texts)}
    return {"orders": pd.DataFrame({"order_id": [f"order-{n}" for n in range(len(orders))], **columns})}


TASK = DirectionsTask
