"""The summaries task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation import metrics
from heedful.evaluation.metrics import Evaluation, Metrics, Truth
from heedful.explain.cases import Choices, choose_labels
from heedful.explain.inputs import Inputs, Pointers
from heedful.explain.messages import MAX_CANDIDATES, Id, Requests, bounded
from heedful.explain.predictor import AnyPredictor
from heedful.features.pieces import Pieces
from heedful.features.splits import Part
from heedful.features.text import words_of
from heedful.progress import progress
from heedful.ragged import Floats, Ints, Ragged, objects
from heedful.ranking import best_first
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.table import TableSpec
from heedful.tasks.rows import Rows
from heedful.tasks.sentences.regression import Problem
from heedful.tasks.sentences.request import TextRequest
from heedful.tasks.sentences.settings import TextSettings
from heedful.tasks.sentences.splitting import split_documents
from heedful.tasks.sentences.table import (
    DOCUMENTS,
    HAS_WORD,
    Documents,
    distinct_documents,
    documents_table,
    read_documents,
)
from heedful.tasks.sentences.task import MAY_BE_SEEN, TextCases, TextTask, read_texts
from heedful.tasks.summaries import sample
from heedful.tasks.summaries.choice import without_repeats, word_vectors
from heedful.tasks.summaries.rouge import Passage
from heedful.tasks.task import Split

FROM_START, FROM_END = 10, 5
RANKED = 100  # sentences of each measured text, for --predictions
ROUGES = ("rouge_1", "rouge_2", "rouge_l")


class SummaryRequest(TextRequest):
    candidates: list[Id] | None = bounded(None, MAX_CANDIDATES, "Score exactly these sentences, numbered from 0.")
    exclude: list[Id] = bounded([], MAX_CANDIDATES, "Sentences to leave out of the summary.")


@dataclass(frozen=True)
class Summarised(Documents):
    references: list[list[Passage]]
    worths: Floats  # of each sentence


@dataclass
class SummaryTask(TextTask):
    request_type = SummaryRequest
    KEEPS_EVERY_SENTENCE = True
    write_sample = staticmethod(sample.write_sample)

    length: int  # of a usual summary, in the documents' sentences
    mean: float  # of the training sentences' worths, and their standard deviation
    spread: float

    @staticmethod
    def layout(settings: TextSettings) -> Layout:
        return Layout([settings.with_split_column(documents_table("summary", *["time"] * settings.needs_time))])

    @classmethod
    def scoring_table(cls, settings: TextSettings) -> TableSpec:
        return documents_table(None)

    @classmethod
    def fit(cls, dataset: Dataset, settings: TextSettings, seed: int) -> tuple[Self, Split[Documents]]:
        documents = summarised(dataset, settings)
        parts, sentence, held_out = split_documents(documents, settings, seed, dataset.summary)
        corpus, training = documents.corpus, parts[Part.TRAINING]
        sentences = corpus.documents.take(training)
        if np.median(sentences.lengths) < 2:
            raise UserError(
                "Most texts have one sentence, so there is nothing to choose. Are `text` and `summary` swapped?"
            )
        if not (worths := documents.worths[sentences.values]).std():
            raise UserError(
                "No 'summary' shares a word with its text. Are they the right columns, and in one language?"
            )
        words = np.median([len(own.words) for row in training for own in documents.references[row]])
        length = max(1, round(words / corpus.sentences.lengths[sentences.values].mean()))
        pieces = Pieces.fit(corpus, training, documents.authors)
        task = cls(settings, pieces, held_out, None, length, float(worths.mean()), float(worths.std()))
        task.describe(dataset.summary)
        return task, Split(documents, parts, sentence)

    def save(self, contents: Contents, split: Split[Documents]) -> None:
        super().save(contents, split)
        contents.facts |= {"summary_length": self.length, "mean_worth": self.mean, "worth_spread": self.spread}

    @classmethod
    def load(cls, contents: Contents, settings: TextSettings) -> Self:
        figures = (contents.facts[name] for name in ("summary_length", "mean_worth", "worth_spread"))
        return cls(settings, *cls.stored(contents), *figures)

    def problem(self, documents: Any, rows: Ints) -> Problem:
        corpus = documents.corpus
        own = corpus.documents.take(rows)
        places = ((own.places, FROM_START), (own.lengths[own.owners] - 1 - own.places, FROM_END))
        flags = [Ragged.singly(place.clip(max=most - 1)).matrix(most) for place, most in places]
        lengths = np.log1p(corpus.sentences.lengths[own.values])[:, None] - 3
        extras = sparse.hstack([*flags, sparse.csr_array(np.c_[lengths, lengths**2])], "csr")
        targets = ((documents.worths[own.values, None] - self.mean) / self.spread).astype(np.float32)
        return Problem(
            corpus, self.pieces, Ragged.singly(own.values), rows[own.owners], extras, sparse.csr_array(targets)
        )

    def vectors_of(self, sentences: Ragged, wholes: Ints) -> sparse.csr_array:
        """For how alike two sentences are. `wholes` has each word's row."""
        return word_vectors(sentences, self.pieces.idf_of(wholes))

    def read(self, requests: Sequence[SummaryRequest]) -> TextCases:
        inputs = Inputs(len(requests))
        corpus = read_texts(requests, inputs)
        sentences = corpus.documents

        def find(texts: list[str], pointers: Pointers) -> Ints:
            numbers = np.array(
                [int(text) if text.isdecimal() and len(text) < 9 else -1 for text in texts], dtype=np.int64
            )
            is_there = (numbers >= 0) & (numbers < sentences.lengths[pointers.cases])
            return np.where(is_there, sentences.offsets[pointers.cases] + numbers, -1)

        names = objects(map(corpus.text_of, range(len(corpus.sentences))))
        asked = choose_labels(requests, objects(map(str, sentences.places.tolist())), names, find, inputs)
        usual = Choices.of(requests, asked.candidates, asked.excluded, self.length)
        return TextCases(inputs, usual, corpus)

    def requests(self, rows: Rows) -> Iterator[SummaryRequest]:
        return (SummaryRequest.unchecked(id=id_, text=text) for _, _, id_, text in distinct_documents(rows))

    def held_out(self, dataset: Dataset, settings: TextSettings) -> tuple[Documents, Ints]:
        documents = summarised(dataset, self.for_other_data(settings))
        dataset.summary.notes.append(MAY_BE_SEEN)
        return documents, np.arange(len(documents))

    def evaluate(self, predictor: AnyPredictor, examples: Any, rows: Ints) -> Evaluation:
        assert self.regression
        corpus, frame = examples.corpus, examples.frame.iloc[rows]
        ids, texts, sentences = frame["id"].tolist(), frame["text"].tolist(), corpus.documents.take(rows)
        requests = Requests(len(rows), lambda n: SummaryRequest.unchecked(text=texts[n], k=max(self.length, RANKED)))
        outputs = self.regression(self.problem(examples, rows))[:, 0]
        vectors = self.vectors_of(corpus.sentences, self.pieces.spelt(corpus.spellings).wholes)

        def by_regression(n: int) -> Ints:
            ranked = best_first(outputs[slice(*sentences.offsets[n : n + 2])], len(sentences[n]))
            return ranked[without_repeats(sentences[n][ranked], vectors, self.length)]

        def measured(summaries: Iterator[Any]) -> Metrics:
            figures = [
                Passage([word for place in sorted(places) for word in corpus.words_in(sentences[n][place])]).rouge(
                    examples.references[rows[n]]
                )
                for n, places in enumerate(summaries)
            ]
            return dict(zip(ROUGES, map(metrics.mean, np.array(figures).T), strict=True))

        chosen = (
            list(map(int, scores))[: self.length]
            for scores in progress(predictor.scores(requests), "Measuring", len(rows))
        )
        baselines = {
            "first_sentences": measured(range(min(self.length, count)) for count in sentences.lengths),
            "regression": measured(map(by_regression, range(len(rows)))),
        }
        unit = "group" if (frame["group"] != "").any() else "document"

        def truth(n: int) -> Truth:
            return Truth(ids[n], {str(place): own for place, own in enumerate(examples.worths[sentences[n]].tolist())})

        return Evaluation(examples.people[rows], unit, ROUGES[0], measured(chosen), baselines, requests, truth)

    def example(self) -> dict[str, Any]:
        """The commonest words, those that speak most for a sentence, and those that speak least."""
        assert self.regression
        words = self.common_words()
        weights = self.regression.weights(len(self.pieces))[self.pieces.spelt(words).wholes]
        order = np.argsort(-weights.toarray()[:, 0], kind="stable")
        return {"text": self.made_up_text(words, [range(len(words)), order, order[::-1]])}

    def predicts(self) -> str:
        return (
            f"It chooses a text's best {f'{self.length} sentences' if self.length > 1 else 'sentence'} as its summary."
        )


def summarised(dataset: Dataset, settings: TextSettings) -> Summarised:
    table = dataset.tables[DOCUMENTS]
    table = dataset.summary.drop(table, ~table["summary"].str.contains(HAS_WORD), "documents rows with no summary")
    documents = read_documents(replace(dataset, tables={DOCUMENTS: table}), settings, "summary")
    corpus, texts = documents.corpus, pd.Series(documents.answers).groupby(level=0).agg(list)
    references = [[Passage(words_of(text)) for text in own] for own in texts]
    owners = progress(corpus.documents.owners.tolist(), "Rating sentences")
    worths = np.array([Passage(corpus.words_in(n)).worth(references[row]) for n, row in enumerate(owners)])
    return Summarised(**vars(documents), references=references, worths=worths)


TASK = SummaryTask
