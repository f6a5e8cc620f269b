"""The questions task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from heedful.bundle import Contents
from heedful.errors import RequestError
from heedful.evaluation.metrics import Evaluation, Metrics, Truth
from heedful.explain.cases import choose_labels
from heedful.explain.inputs import Inputs, Pointers
from heedful.explain.messages import RawRequest, Request, Requests, Response, Searched
from heedful.explain.predictor import AnyPredictor
from heedful.explain.schema import Schema
from heedful.features.corpus import Corpus
from heedful.features.images import Unreadable
from heedful.features.pieces import Pieces
from heedful.features.search import Directory
from heedful.features.splits import Part
from heedful.features.text import words_of
from heedful.progress import progress
from heedful.ragged import Bools, Ints, Ragged
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.table import TableSpec
from heedful.tasks.questions import sample
from heedful.tasks.questions.babi import read_babi
from heedful.tasks.questions.evaluation import NAMES, best_sentences, judged, or_offered, supported
from heedful.tasks.questions.options import Options
from heedful.tasks.questions.request import MAX_STORY_SENTENCES, QuestionRequest
from heedful.tasks.questions.settings import QuestionSettings
from heedful.tasks.questions.subjects import Subject
from heedful.tasks.questions.table import ID, document_of, fit_answers, questions_table, read_questions, request_for
from heedful.tasks.rows import Rows, refusal
from heedful.tasks.sentences.labels import Labels, key_of
from heedful.tasks.sentences.regression import Problem
from heedful.tasks.sentences.splitting import split_documents
from heedful.tasks.sentences.table import Documents
from heedful.tasks.sentences.task import MAY_BE_SEEN, TextCases, TextTask, check_question, without_refused
from heedful.tasks.task import Split

SUBJECT_FIELDS = QuestionRequest.model_fields.keys() - {*Request.model_fields, "question", "candidates"}


@dataclass(frozen=True)
class QuestionCases(TextCases):
    subjects: list[Any]  # None for a refused request
    options: Options


@dataclass
class QuestionTask(TextTask):
    """A document is a question, and then any reply and story. The regression reads the question alone."""

    request_type = QuestionRequest
    PERSON, PEOPLE, TEXT = ID, "questions", "question"
    KEEPS_EVERY_SENTENCE = True
    write_sample = staticmethod(sample.write_sample)

    settings: QuestionSettings
    labels: Labels
    asks: Bools  # whether each label is a question back
    folder: Path = Path()  # where the files of a table that is scored are

    @property
    def subject(self) -> Subject:
        return self.settings.SUBJECT

    @staticmethod
    def layout(settings: QuestionSettings) -> Layout:
        table = settings.with_split_column(questions_table(settings.SUBJECT, is_answered=True))
        return Layout([table], {"babi": read_babi} if settings.SUBJECT.COLUMN == "story" else {})

    @classmethod
    def scoring_table(cls, settings: QuestionSettings) -> TableSpec:
        return questions_table(settings.SUBJECT, is_answered=False)

    @classmethod
    def fit(cls, dataset: Dataset, settings: QuestionSettings, seed: int) -> tuple[Self, Split[Documents]]:
        questions, summary = read_questions(dataset, settings.SUBJECT, settings.split_column), dataset.summary
        parts, sentence, held_out = split_documents(
            questions, settings, seed, summary, "questions", settings.SUBJECT.PLURAL
        )
        labels, asks = fit_answers(questions, training := parts[Part.TRAINING], settings.rank, summary)
        task = cls(settings, Pieces.fit(questions.corpus, training, questions.authors), held_out, None, labels, asks)
        task.describe(summary)
        return task, Split(questions, parts, sentence)

    def save(self, contents: Contents, split: Split[Documents]) -> None:
        super().save(contents, split)
        self.labels.save(contents)
        contents.encoders.arrays["asks"] = self.asks

    @classmethod
    def load(cls, contents: Contents, settings: QuestionSettings) -> Self:
        return cls(settings, *cls.stored(contents), Labels.load(contents), contents.encoders.arrays["asks"])

    def problem(self, documents: Documents, rows: Ints) -> Problem:
        corpus, answers = documents.corpus, self.labels.of(documents).take(rows).matrix(len(self.labels))
        questions, extras = Ragged.singly(corpus.documents.offsets[rows]), sparse.csr_array((len(rows), 0))
        return Problem(corpus, self.pieces, questions, rows, extras, answers, self.labels.basis)

    def read(self, requests: Sequence[QuestionRequest]) -> QuestionCases:
        def checked(request: QuestionRequest) -> Any:
            check_question(request.question)
            return self.subject.given(request)

        inputs, labels = Inputs(len(requests)), self.labels
        subjects = inputs.each(checked, requests, None)
        corpus = Corpus.of(
            [] if given is None else document_of(self.subject, request.question, given)
            for request, given in zip(requests, subjects, strict=True)
        )
        for case, (request, n_sentences) in enumerate(zip(requests, corpus.documents.lengths, strict=True)):
            if n_sentences > MAX_STORY_SENTENCES + 2:
                inputs.refusals[case] = RequestError("/story", f"A story may have {MAX_STORY_SENTENCES:,} sentences.")
            for field in sorted(SUBJECT_FIELDS.difference(self.subject.FIELDS)):
                if getattr(request, field):
                    inputs.ignore_one(case, f"/{field}", f"not read by this model, which is for {self.subject.PLURAL}")
            for place, sentence in enumerate(request.sentences or () if "sentences" in self.subject.FIELDS else ()):
                if not words_of(sentence, 1):
                    inputs.ignore_one(case, f"/sentences/{place}", "has no words")
        options = Options.of(corpus := without_refused(corpus, inputs), self.pieces)

        def find(texts: list[str], pointers: Pointers) -> Ints:
            known, offered = labels.ids.rows(texts), options.find(pointers.cases, texts)
            return np.where((known < 0) & (offered >= 0), len(labels) + offered, known)

        every = np.append(labels.ids.array, options.texts)
        return QuestionCases(inputs, choose_labels(requests, every, every, find, inputs), corpus, subjects, options)

    def with_side_tables(self, dataset: Dataset) -> Self:
        return replace(self, folder=dataset.folder)

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        column = self.subject.COLUMN
        cells = (rows.cells(name) for name in (ID, "question", column, "feedback"))
        for row, id_, question, cell, feedback in zip(rows.table.frame.index, *cells, strict=True):
            try:
                if not cell:
                    raise Unreadable("it is empty")
                yield request_for(self.subject, question, self.subject.value_of(cell, self.folder), feedback, id=id_)
            except Unreadable as error:
                yield refusal(id_, row, f"has no {column} that can be read: {error}.")

    def held_out(self, dataset: Dataset, settings: QuestionSettings) -> tuple[Documents, Ints]:
        questions = read_questions(dataset, self.subject, None)
        dataset.summary.notes.append(MAY_BE_SEEN)
        return questions, np.arange(len(questions))

    def identify(self, examples: Documents) -> pd.DataFrame:
        return examples.frame[["person", "question", "feedback", "answer"]].rename(columns={"person": "id"})

    def evaluate(self, predictor: AnyPredictor, examples: Documents, rows: Ints) -> Evaluation:
        assert self.regression
        labels, frame = self.labels, examples.frame.iloc[rows]
        ids, answers, *asked = (frame[name].tolist() for name in ("id", "answer", "question", "value", "feedback"))
        truths, guesses = labels.ids.rows(answers), self.regression(self.problem(examples, rows))

        def request(n: int, **fields: Any) -> QuestionRequest:
            return request_for(self.subject, *(own[n] for own in asked), **fields)

        def measured(chosen: Iterable[str]) -> Metrics:
            return judged(list(chosen), frame, set(labels.ids.array[self.asks]))

        requests, known = Requests(len(rows), request), labels.ids.array
        model = measured(next(iter(own)) for own in progress(predictor.scores(requests), "Measuring", len(rows)))
        baselines = {
            "most_frequent": measured([known[labels.shares.argmax()]] * len(rows)),
            "question_only": measured(or_offered(guesses, labels, Options.of(examples.corpus, self.pieces), rows)),
        }
        subjects = pd.factorize(frame["copy"])[0]
        others = np.roll(np.unique(subjects, return_index=True)[1], 1)[subjects].tolist()
        mismatched = (
            request_for(self.subject, question, asked[1][other], feedback, k=1, explain="none")
            for question, other, feedback in zip(asked[0], others, asked[2], strict=True)
        )
        baselines[f"wrong_{self.subject.COLUMN}"] = measured(
            own.predictions[0].label for own in predictor.predict(mismatched)
        )
        if (examples.corpus.documents.lengths[rows] > 1).any():
            places, chosen = np.array(list(best_sentences(examples.corpus, rows, labels, guesses))).T
            baselines["best_sentence"] = measured(known[chosen]) | supported(places, frame)
            marked, attended = np.flatnonzero(frame["supporting"] != ""), np.zeros(len(rows), dtype=np.int64)
            explained = predictor.predict(request(n, k=1, explain="attention") for n in marked.tolist())
            attended[marked] = list(map(most_attended, explained))
            model |= supported(attended, frame)

        def truth(n: int) -> Truth:
            offered = key_of(answers[n]) if key_of(answers[n]) in key_of(asked[0][n]) else None
            label = labels.ids[truths[n]] if truths[n] >= 0 else offered or answers[n]
            return Truth(ids[n], {label: 1.0}, others=0.0)

        unit = "group" if (frame["group"] != "").any() else self.subject.COLUMN
        return Evaluation(examples.people[rows], unit, "accuracy", model, baselines, requests, truth, NAMES)

    def example(self) -> dict[str, Any]:
        words, reply = self.common_words(), {"feedback": ""} if self.asks.any() else {}
        question, *story = self.made_up_text(words, [range(n % len(words), len(words)) for n in (0, 3, 6, 9)]).split(
            "\n"
        )
        return {"question": question.replace(".", "?"), **self.subject.example("\n".join(story)), **reply}

    def predicts(self) -> str:
        n_asks = int(self.asks.sum())
        back = f", or asks back with one of {n_asks:,} questions" * bool(n_asks)
        return f"It chooses among {len(self.labels) - n_asks:,} answers to questions about {self.subject.PLURAL}{back}."

    def directory(self, among: Searched) -> Directory:
        return self.labels.directory()

    def field_schemas(self) -> dict[str, Schema | None]:
        return dict.fromkeys(SUBJECT_FIELDS.difference(self.subject.FIELDS))


def most_attended(response: Response) -> int:
    attention = [node.attention or 0 for node in response.predictions[0].evidence if node.kind == "sentence"]
    return int(np.argmax(attention or [0]))


TASK = QuestionTask
