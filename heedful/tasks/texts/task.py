"""The texts task. Each kind of source has a subclass, which reads it from tables and from requests."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import RequestError, UserError
from heedful.evaluation.metrics import Evaluation, Truth
from heedful.explain.cases import Cases
from heedful.explain.inputs import InputGroup, Inputs
from heedful.explain.messages import RawRequest, Requests
from heedful.explain.predictor import AnyPredictor
from heedful.explain.schema import Schema
from heedful.explain.writer import choose_texts
from heedful.features.images import Unreadable
from heedful.features.privacy import MIN_PATIENTS
from heedful.features.splits import Part, rows_by_part
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.progress import progress, say
from heedful.ragged import Floats, Ints, Objects
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tasks.rows import Rows, refusal
from heedful.tasks.sentences.splitting import HeldOut, split_documents
from heedful.tasks.sentences.task import MAY_BE_SEEN
from heedful.tasks.task import Split, Task
from heedful.tasks.texts import sample
from heedful.tasks.texts.bounds import Bounds
from heedful.tasks.texts.evaluation import baseline_texts, judged, pool_for
from heedful.tasks.texts.pairs import GLOSSARY, ID, PAIRS, Pairs, is_too_long, pairs_in, with_words
from heedful.tasks.texts.repetition import repetition
from heedful.tasks.texts.request import TOO_LONG, TextsRequest
from heedful.tasks.texts.settings import GeneratorSettings

FIELDS = ("source", "image", "series")
SOURCES_AGAIN = 200  # of the training part, to see what the model repeats
LENT = "The baselines take their texts from the other sources in this data."


@dataclass(frozen=True)
class SourceCases(Cases):
    pieces: Any  # of all the sources: their words, regions or values
    groups: tuple[InputGroup, ...]  # the first has one input for each piece


@dataclass(frozen=True)
class TextsTask(Task[Pairs]):
    request_type = TextsRequest
    PERSON, SHARES_EFFECTS = ID, False
    write_sample = staticmethod(sample.write_sample)
    COLUMN: ClassVar[str]  # of the pairs
    FIELD: ClassVar[str]  # of a request

    settings: GeneratorSettings
    untrained: HeldOut | None
    words: Vocabulary = field(default_factory=lambda: Vocabulary([]))  # that it can write, commonest first
    bounds: Bounds = field(default_factory=lambda: Bounds(0, np.zeros(0, dtype=np.int64)))
    folder: Path = Path()  # where the files of a table that is scored are

    @classmethod
    @abstractmethod
    def sources_in(cls, table: Table, dataset: Dataset, settings: GeneratorSettings) -> tuple[Table, Objects]:
        """The pairs that have a source, and each one's as a request gives it."""

    @staticmethod
    @abstractmethod
    def identities(values: pd.Series) -> pd.Series:
        """Equal for sources that must stay in one part of the split."""

    @abstractmethod
    def given(self, request: TextsRequest) -> Any:
        """Its source, checked against the limits."""

    @abstractmethod
    def use(self, given: list[Any], inputs: Inputs) -> tuple[Any, tuple[InputGroup, ...]]:
        """The fields of SourceCases. A refused request's source is None."""

    @abstractmethod
    def vectors(self, predictor: AnyPredictor, sources: pd.DataFrame) -> Floats:
        """In which the baselines look for the nearest sources."""

    def value_of(self, cell: str) -> Any:
        """Of a table that is scored. Raises Unreadable."""
        return cell

    @classmethod
    def scoring_table(cls, settings: GeneratorSettings) -> TableSpec:
        return TableSpec(PAIRS, (cls.COLUMN,), (ID,), row_id=ID, weight=10, glossary=GLOSSARY)

    @classmethod
    def pairs(cls, dataset: Dataset, settings: GeneratorSettings) -> Pairs:
        table, summary = dataset.require(PAIRS, "There are no texts to learn from or to measure on."), dataset.summary
        if "target" in table.advice and not table.has("target"):
            raise UserError(f"{table.origin} has no targets. {table.advice['target']}")
        table, values = cls.sources_in(with_words(table, "target", summary), dataset, settings)
        pairs = pairs_in(table, cls.COLUMN, values, cls.identities, settings.split_column)
        summary.leave_out("pairs rows that repeat another", len(table) - len(pairs.texts))
        summary.count(cls.PEOPLE, len(pairs))
        summary.count("texts", len(pairs.texts))
        return pairs

    @classmethod
    def fit(cls, dataset: Dataset, settings: GeneratorSettings, seed: int) -> tuple[Self, Split[Pairs]]:
        pairs, summary = cls.pairs(dataset, settings), dataset.summary
        parts, sentence, held_out = split_documents(pairs, settings, seed, summary, cls.PEOPLE, cls.PEOPLE)
        task = cls(settings, held_out).learnt_from(pairs := replace(pairs, trained_on=parts[Part.TRAINING]))
        if not any(map(words_of, task.words)):
            raise UserError(f"No word is in the texts of {MIN_PATIENTS} training groups. Is `target` the right column?")
        is_rare = task.words.rows(pairs.tokens.spellings)[pairs.tokens.rows.values] < 0
        summary.notes.append(
            f"{task.predicts()} The texts' other words, {is_rare.mean():.1%} of all, are too rare to store."
        )
        parts[Part.TEST] = task.measurable(pairs, parts[Part.TEST], summary)
        return task, Split(pairs, parts, sentence)

    def is_readable(self, value: Any) -> bool:
        with suppress(RequestError):
            return self.given(self.request_for(value)) is not None
        return False

    def measurable(self, pairs: Pairs, rows: Ints, summary: Summary) -> Ints:
        kept = rows[pairs.frame["value"].iloc[rows].map(self.is_readable).to_numpy()]
        summary.leave_out(f"held-out {self.PEOPLE} of which the model can read nothing", len(rows) - len(kept))
        if not len(kept):
            raise UserError(f"The model can read none of the held-out {self.PEOPLE}. Check the columns.")
        return kept

    def learnt_from(self, pairs: Pairs) -> Self:
        assert pairs.trained_on is not None
        texts, tokens = pairs.references.take(pairs.trained_on), pairs.tokens
        groups = pairs.authors[pairs.trained_on][texts.owners]
        words = tokens.common(([own] for own in tokens.spellings), texts.values, groups, self.settings.vocabulary)
        return replace(self, words=words, bounds=Bounds.fit(tokens.rows.take(texts.values)))

    def refit(self, split: Split[Pairs]) -> tuple[Self, Split[Pairs]] | None:
        if not self.settings.refit:
            return None
        parts = rows_by_part(np.full(len(split.examples), Part.TRAINING))
        pairs = replace(split.examples, trained_on=parts[Part.TRAINING])
        return replace(self, untrained=None).learnt_from(pairs), Split(pairs, parts, split.sentence)

    def save(self, contents: Contents, split: Split[Pairs]) -> None:
        contents.encoders.put_vocabulary("words", self.words)
        contents.facts["held_out"] = self.untrained and self.untrained.model_dump()
        self.bounds.save(contents)

    @classmethod
    def load(cls, contents: Contents, settings: GeneratorSettings) -> Self:
        rule = contents.facts["held_out"]
        return cls(settings, rule and HeldOut(**rule), contents.encoders.vocabulary("words"), Bounds.load(contents))

    def read(self, requests: Sequence[TextsRequest]) -> SourceCases:
        def checked(request: TextsRequest) -> Any:
            for place, text in enumerate(request.candidates or ()):
                if is_too_long(text):
                    raise RequestError(f"/candidates/{place}", f"This text has {TOO_LONG}")
            return self.given(request)

        inputs = Inputs(len(requests))
        given = inputs.each(checked, requests, None)
        for case, request in enumerate(requests):
            for name in (name for name in FIELDS if name != self.FIELD and getattr(request, name)):
                inputs.ignore_one(case, f"/{name}", f"not read by this model, which is for {self.PEOPLE}")
        # Nothing is written or scored for a request that is refused.
        idle = TextsRequest.unchecked(candidates=[])
        wanted = [idle if case in inputs.refusals else request for case, request in enumerate(requests)]
        return SourceCases(inputs, choose_texts(wanted, inputs), *self.use(given, inputs))

    def with_side_tables(self, dataset: Dataset) -> Self:
        return replace(self, folder=dataset.folder)

    def request_for(self, value: Any, **fields: Any) -> TextsRequest:
        return TextsRequest.unchecked(**{self.FIELD: value}, **fields)

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        for row, id_, cell in rows.table.frame[[ID, self.COLUMN]].drop_duplicates().itertuples():
            try:
                if not cell:
                    raise Unreadable("it is empty")
                yield self.request_for(self.value_of(cell), id=id_)
            except Unreadable as error:
                yield refusal(id_, row, f"has no {self.COLUMN} that can be read: {error}.")

    def held_out(self, dataset: Dataset, settings: GeneratorSettings) -> tuple[Pairs, Ints]:
        pairs = self.pairs(dataset, settings.unsplit())
        dataset.summary.notes += [MAY_BE_SEEN, LENT]
        return pairs, self.measurable(pairs, np.arange(len(pairs)), dataset.summary)

    def identify(self, examples: Pairs) -> pd.DataFrame:
        return examples.identified()

    def unseen(self, examples: Pairs, rows: Ints) -> Ints:
        return rows[self.untrained.holds(examples)[rows]] if self.untrained else super().unseen(examples, rows)

    def evaluate(self, predictor: AnyPredictor, examples: Pairs, rows: Ints) -> Evaluation:
        frame, values, pool = examples.frame, examples.frame["value"].to_numpy(), pool_for(examples)
        ids, references = frame["id"].iloc[rows].tolist(), [list(examples.texts[examples.references[n]]) for n in rows]

        def write(some: Ints) -> list[str]:
            found = predictor.scores(map(self.request_for, values[some]))
            return [next(iter(own)) for own in progress(found, "Writing", len(some))]

        def truth(n: int) -> Truth:
            return Truth(ids[n], dict.fromkeys(references[n], 1.0), others=0.0)

        written, vectors = write(rows), self.vectors(predictor, frame.iloc[np.append(rows, pool)])
        baselines = baseline_texts(examples, rows, pool, vectors)
        evaluation = Evaluation(
            examples.people[rows],
            "group" if (frame["group"] != "").any() else "source",
            "bleu",
            judged(written, references),
            {name: judged(texts, references) for name, texts in baselines.items()},
            Requests(len(rows), lambda n: self.request_for(values[rows[n]])),
            truth,
            {r"^nearest_(\d+)_": r"the \1 nearest "},
        )
        if examples.trained_on is None:
            return evaluation
        drawn = np.random.default_rng(0).permutation(examples.trained_on)
        seen = np.fromiter(islice((row for row in drawn if self.is_readable(values[row])), SOURCES_AGAIN), np.int64)
        figures, section = repetition(examples, rows, written, seen, write(seen))
        say(section.paragraphs[0])
        return replace(evaluation, sections=[section], figures=figures)

    def regroup(self, effects: pd.DataFrame) -> pd.DataFrame:
        """A label is a text, so all count as one."""
        return effects.assign(label="The written text", label_name="The written text")

    def predicts(self) -> str:
        return f"It writes texts for {self.PEOPLE}, from {len(self.words):,} words and marks."

    def field_schemas(self) -> dict[str, Schema | None]:
        return {name: None for name in FIELDS if name != self.FIELD}


TASK = TextsTask
