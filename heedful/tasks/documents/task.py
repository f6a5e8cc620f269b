"""The documents task."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation, Truth
from heedful.explain.cases import choose_labels
from heedful.explain.inputs import Inputs
from heedful.explain.messages import RawRequest, Requests, Searched
from heedful.explain.predictor import AnyPredictor
from heedful.explain.schema import Schema, value_among
from heedful.features.pieces import Pieces
from heedful.features.search import Directory
from heedful.features.splits import Part
from heedful.progress import progress
from heedful.ragged import Floats, Ints
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.epochs import DAY
from heedful.tables.table import TableSpec
from heedful.tables.times import Moment
from heedful.tasks.documents import sample
from heedful.tasks.documents.evaluation import NAMES, Judged, baseline_logits, fitted_line, probabilities_of
from heedful.tasks.documents.fields import FieldInputs, Fields, common_categories, read_fields
from heedful.tasks.documents.folders import read_folders
from heedful.tasks.documents.labels import fit_labels
from heedful.tasks.documents.report import labels_section
from heedful.tasks.documents.request import DocumentRequest
from heedful.tasks.documents.settings import DocumentSettings
from heedful.tasks.rows import Rows, refusal
from heedful.tasks.sentences.labels import Keyed, Labels, key_of
from heedful.tasks.sentences.regression import Problem
from heedful.tasks.sentences.splitting import split_documents
from heedful.tasks.sentences.table import Documents, distinct_documents, documents_table, read_documents
from heedful.tasks.sentences.task import MAY_BE_SEEN, TextCases, TextTask, read_texts
from heedful.tasks.task import Split

CHUNK = 512


@dataclass(frozen=True)
class DocumentCases(TextCases):
    fields: FieldInputs


@dataclass
class DocumentTask(TextTask):
    request_type = DocumentRequest
    CALIBRATES = "each label"
    write_sample = staticmethod(sample.write_sample)

    settings: DocumentSettings
    labels: Labels
    categories: Keyed | None  # where the model reads the fields
    line: Floats | None = None  # from the regression's outputs to log-odds

    @staticmethod
    def layout(settings: DocumentSettings) -> Layout:
        others = ["category"] * settings.READS_FIELDS + ["time"] * settings.needs_time
        table = settings.with_split_column(documents_table("label", *others))
        return Layout([table], {"folders": read_folders})

    @classmethod
    def scoring_table(cls, settings: DocumentSettings) -> TableSpec:
        return documents_table(None, *["category", "time"] * settings.READS_FIELDS)

    @classmethod
    def fit(cls, dataset: Dataset, settings: DocumentSettings, seed: int) -> tuple[Self, Split[Documents]]:
        documents = documents_in(dataset, settings)
        parts, sentence, held_out = split_documents(documents, settings, seed, dataset.summary)
        training = parts[Part.TRAINING]
        labels = fit_labels(documents, training, settings.system, settings.rank, dataset.summary)
        pieces = Pieces.fit(documents.corpus, training, documents.authors)
        categories = common_categories(documents, training) if settings.READS_FIELDS else None
        task = cls(settings, pieces, held_out, None, labels, categories)
        task.describe(dataset.summary)
        return task, Split(documents, parts, sentence)

    def calibrate_baseline(self, split: Split[Documents]) -> None:
        rows = split.parts[Part.VALIDATION]
        truth = self.labels.of(split.examples).take(rows)
        self.line = fitted_line(lambda some: self.outputs(split.examples, rows[some]), truth, self.labels)

    def save(self, contents: Contents, split: Split[Documents]) -> None:
        super().save(contents, split)
        self.labels.save(contents)
        contents.store.arrays["regression.line"] = np.asarray(self.line)
        if self.categories is not None:
            contents.encoders.put_vocabulary("categories", self.categories)
            contents.facts["uncategorised"] = round(float(np.mean(self.fields_of(split.examples).categories < 0)), 2)

    @classmethod
    def load(cls, contents: Contents, settings: DocumentSettings) -> Self:
        categories = Keyed(contents.encoders.vocabulary("categories")) if settings.READS_FIELDS else None
        line = contents.store.arrays["regression.line"]
        return cls(settings, *cls.stored(contents), Labels.load(contents), categories, line)

    def fields_of(self, documents: Documents) -> Fields:
        assert self.categories is not None and documents.times
        return Fields.of(self.categories.rows(documents.frame["category"]), documents.times.values)

    def problem(self, documents: Documents, rows: Ints) -> Problem:
        extras = sparse.csr_array((len(rows), 0))
        if self.categories is not None:
            extras = self.fields_of(documents).take(rows).flags(len(self.categories))
        corpus, answers = documents.corpus, self.labels.of(documents).take(rows).matrix(len(self.labels))
        return Problem(corpus, self.pieces, corpus.documents.take(rows), rows, extras, answers, self.labels.basis)

    def outputs(self, documents: Documents, rows: Ints) -> Floats:
        assert self.regression
        return self.regression(self.problem(documents, rows))

    def read(self, requests: Sequence[DocumentRequest]) -> DocumentCases:
        inputs, labels = Inputs(len(requests)), self.labels
        corpus = read_texts(requests, inputs)
        choices = choose_labels(requests, labels.ids.array, labels.names, lambda own, _: labels.ids.rows(own), inputs)
        return DocumentCases(inputs, choices, corpus, read_fields(requests, self.categories, inputs))

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        reads = self.categories is not None
        times, categories, cells = reads and rows.times(), rows.cells("category").tolist(), rows.cells("time").tolist()
        for place, row, id_, text in distinct_documents(rows):
            fields = {"category": categories[place] or None} if reads else {}
            if times and cells[place]:
                if np.isnan(times.values[place]):
                    yield refusal(id_, row, "has a time that is a placeholder, or is not written like the others.")
                    continue
                fields["time"] = Moment(times.values[place], times.are_dates)
            yield DocumentRequest.unchecked(id=id_, text=text, **fields)

    def held_out(self, dataset: Dataset, settings: DocumentSettings) -> tuple[Documents, Ints]:
        documents = documents_in(dataset, self.for_other_data(settings))
        if not len(self.labels.of(documents).values):
            raise UserError(f"The data has none of this model's labels, such as {', '.join(self.labels.ids.ids[:3])}.")
        if n_new := documents.answers.index[self.labels.ids.rows(documents.answers) < 0].nunique():
            dataset.summary.notes.append(f"The model lacks a label of {n_new:,} of the documents, and must miss it.")
        dataset.summary.notes.append(MAY_BE_SEEN)
        return documents, np.arange(len(documents))

    def evaluate(self, predictor: AnyPredictor, examples: Documents, rows: Ints) -> Evaluation:
        labels, frame = self.labels, examples.frame.iloc[rows]
        ids, texts, categories = (frame[column].tolist() for column in ("id", "text", "category"))
        own, times = labels.of(examples).take(rows), frame["time"].to_numpy() if "time" in frame else np.zeros(0)
        keys = examples.answers.map(key_of)
        n_true = keys.groupby(level=0).nunique().reindex(rows, fill_value=0).to_numpy()
        truth, chunks = own.matrix(len(labels)), np.array_split(np.arange(len(rows)), -(-len(rows) // CHUNK))

        def request(n: int) -> DocumentRequest:
            fields = (
                {} if self.categories is None else {"category": categories[n] or None, "time": Moment(times[n], True)}
            )
            return DocumentRequest.unchecked(text=texts[n], k=len(labels), **fields)

        def of_model(some: Ints) -> Floats:
            scores = np.zeros((len(some), len(labels)))
            for row, found in zip(scores, predictor.scores(map(request, some.tolist())), strict=True):
                row[labels.ids.rows(found)] = list(found.values())
            return scores

        def judged(scores: Callable[[Ints], Floats]) -> Judged:
            own = ((scores(some), truth[some].toarray(), n_true[some]) for some in progress(chunks, "Measuring"))
            return Judged.of(own, labels)

        def linear(some: Ints) -> Floats:
            logits = baseline_logits(self.outputs(examples, rows[some]), labels, np.asarray(self.line))
            return probabilities_of(logits, labels)

        days, model = None if self.categories is None else times // DAY, judged(of_model)
        baselines = {"most_frequent": lambda some: np.tile(labels.shares, (len(some), 1)), "tfidf_regression": linear}
        return Evaluation(
            examples.people[rows],
            "group" if (frame["group"] != "").any() else "document",
            "log_loss" if days is not None else "accuracy" if labels.is_single else "average_precision",
            model.metrics(truth, n_true, labels, days),
            {name: judged(scores).metrics(truth, n_true, labels, days) for name, scores in baselines.items()},
            Requests(len(rows), request),
            lambda n: Truth(ids[n], dict.fromkeys(labels.ids.array[own[n]], 1.0), others=0.0),
            NAMES,
            [labels_section(model, truth, labels)],
        )

    def example(self) -> dict[str, Any]:
        """The words that speak most for the two commonest labels, and some of the commonest."""
        assert self.regression
        words = self.common_words()
        weights = self.regression.weights(len(self.pieces))[self.pieces.spelt(words).wholes]
        telling = np.argsort(-weights[:, np.argsort(-self.labels.shares)[:2]].toarray(), axis=0)
        example = {"text": self.made_up_text(words, [*telling.T, range(len(words))])}
        if self.categories is not None:
            example |= {"category": self.categories[0]} if len(self.categories) else {}
            example["time"] = "2024-03-04T09:30"
        return example

    def predicts(self) -> str:
        count = len(self.labels)
        return (
            f"It predicts which {'one ' * self.labels.is_single}of {count:,} labels a document has."
            if count > 1
            else (f"It predicts whether a document has the label {self.labels.names[0]}.")
        )

    def directory(self, among: Searched) -> Directory:
        return self.labels.directory()

    def field_schemas(self) -> dict[str, Schema | None]:
        return (
            dict.fromkeys(("category", "time"))
            if self.categories is None
            else {"category": value_among(self.categories)}
        )


def documents_in(dataset: Dataset, settings: DocumentSettings) -> Documents:
    documents = read_documents(dataset, settings, "label")
    if settings.READS_FIELDS and documents.times and not documents.times.are_dates:
        raise UserError("'time' holds numbers, and this model needs dates, for the day of the week. See --set dates.")
    return documents


TASK = DocumentTask
