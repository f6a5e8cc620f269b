"""The base of the tasks whose examples are the rows of a `documents` table."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import RequestError, UserError
from heedful.explain.cases import Cases
from heedful.explain.inputs import Inputs
from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic
from heedful.features.corpus import Corpus
from heedful.features.pieces import Pieces
from heedful.features.privacy import MIN_PATIENTS
from heedful.features.splits import Part, rows_by_part
from heedful.features.text import words_of
from heedful.ragged import Ints
from heedful.tables.summary import Summary
from heedful.tasks.sentences.regression import Problem, Regression, tuned
from heedful.tasks.sentences.request import MAX_QUESTION, MAX_WORDS, TextRequest
from heedful.tasks.sentences.settings import TextSettings
from heedful.tasks.sentences.splitting import HeldOut
from heedful.tasks.sentences.table import DOCUMENTS, ID, Documents
from heedful.tasks.sentences.topics import quoted_topics
from heedful.tasks.task import Split, Task

EXAMPLE_CHOICE, EXAMPLE_WORDS = 3_000, 5
MAY_BE_SEEN = "A bundle holds no texts, so any training documents here flatter these figures."


@dataclass(frozen=True)
class TextCases(Cases):
    corpus: Corpus


@dataclass
class TextTask(Task[Documents]):
    PERSON, PEOPLE = ID, DOCUMENTS
    KEEPS_EVERY_SENTENCE: ClassVar[bool] = False  # even one of which the model knows no word
    TEXT: ClassVar[str] = "text"  # the column that messages name

    settings: Any
    pieces: Pieces
    untrained: HeldOut | None
    regression: Regression | None

    @abstractmethod
    def problem(self, documents: Documents, rows: Ints) -> Problem:
        """These documents, as a linear model reads them."""

    @abstractmethod
    def read(self, requests: Sequence[Any]) -> TextCases: ...

    def baseline(self, split: Split[Documents]) -> Regression:
        """Fitted when it is first wanted, which checking the data need not wait for."""
        if not self.regression:
            training, validation = (self.problem(split.examples, split.parts[part]) for part in list(Part)[:2])
            self.regression = Regression.fit(training, tuned(training, validation))
            self.calibrate_baseline(split)
        return self.regression

    def describe(self, summary: Summary) -> None:
        if not self.pieces.words:
            raise UserError(
                f"No word is in the texts of {MIN_PATIENTS} training groups. Is `{self.TEXT}` the right column?"
            )
        summary.count("common words", len(self.pieces.words))
        summary.notes.append(self.predicts() or "")

    def for_other_data(self, settings: TextSettings) -> Any:
        """Its times say which of its documents came after training."""
        return settings if self.untrained and self.untrained.times_from is not None else settings.unsplit()

    def common_words(self) -> list[str]:
        """Some that the model knows."""
        return self.pieces.words[: EXAMPLE_CHOICE if self.settings.linear_term else self.settings.learnt_words]

    @staticmethod
    def made_up_text(words: list[str], rankings: Iterable[Iterable[int]]) -> str:
        sentences = (" ".join(words[n] for n in islice(own, EXAMPLE_WORDS)) for own in rankings)
        return "\n".join(f"{sentence.capitalize()}." for sentence in sentences)

    def calibrate_baseline(self, split: Split[Documents]) -> None: ...

    def refit(self, split: Split[Documents]) -> tuple[Self, Split[Documents]] | None:
        """The labels and the regression's tuning stay as they were measured."""
        if not self.settings.refit:
            return None
        documents, parts = split.examples, rows_by_part(np.full(len(split.examples), Part.TRAINING))
        again = replace(
            self, pieces=Pieces.fit(documents.corpus, parts[Part.TRAINING], documents.authors), untrained=None
        )
        again.regression = Regression.fit(again.problem(documents, parts[Part.TRAINING]), self.baseline(split).tuned)
        return again, replace(split, parts=parts)

    def save(self, contents: Contents, split: Split[Documents]) -> None:
        contents.encoders.put_vocabulary("runs", self.pieces.runs)
        contents.encoders.arrays |= {"pairs": self.pieces.pairs, "idf": self.pieces.idf}
        self.baseline(split).save(contents)
        contents.facts["held_out"] = self.untrained and self.untrained.model_dump()

    @staticmethod
    def stored(contents: Contents) -> tuple[Pieces, HeldOut | None, Regression]:
        rule, encoders = contents.facts["held_out"], contents.encoders
        pieces = Pieces(encoders.vocabulary("runs"), encoders.arrays["pairs"], encoders.arrays["idf"])
        return pieces, rule and HeldOut(**rule), Regression.load(contents)

    def identify(self, examples: Documents) -> pd.DataFrame:
        return examples.identified()

    def unseen(self, examples: Documents, rows: Ints) -> Ints:
        return rows[self.untrained.holds(examples)[rows]] if self.untrained else super().unseen(examples, rows)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterable[Topic]:
        return quoted_topics(evidence, self.settings.not_in_reasons)

    def shared_effects(self, effects: pd.DataFrame) -> pd.DataFrame:
        """Only a word that several groups use, or a category, has an id."""
        return effects.assign(input_name=effects["input"])


def read_texts(requests: Sequence[TextRequest], inputs: Inputs) -> Corpus:
    corpus = Corpus.of(inputs.each(TextRequest.document, requests, ""))
    for case, length in enumerate(corpus.lengths.tolist()):
        if length > MAX_WORDS or (not length and requests[case].sentences is None):
            problem = f"A document may have {MAX_WORDS:,} words." if length else "The text has no words."
            inputs.refusals.setdefault(case, RequestError(requests[case].field, problem))
    return without_refused(corpus, inputs)


def without_refused(corpus: Corpus, inputs: Inputs) -> Corpus:
    is_refused = np.isin(corpus.documents.owners, list(inputs.refusals))
    return corpus.with_sentences(~is_refused) if is_refused.any() else corpus


def check_question(question: str) -> None:
    """A table's has not met the request's limits."""
    if len(question) > MAX_QUESTION:
        raise RequestError("/question", f"A question may have {MAX_QUESTION:,} characters.")
    if not words_of(question, 1):
        raise RequestError("/question", "The question has no words.")
