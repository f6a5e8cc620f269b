"""The answers task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Protocol, Self, cast

import numpy as np
import pandas as pd
from pydantic import Field, StrictStr
from scipy import sparse

from heedful.bundle import Contents
from heedful.errors import RequestError, UserError
from heedful.evaluation.metrics import Evaluation, Truth
from heedful.explain.cases import Choices, Targets
from heedful.explain.inputs import Inputs, members_of
from heedful.explain.messages import RawRequest, Request, Requests, bounded
from heedful.explain.nodes import Node
from heedful.explain.predictor import AnyPredictor
from heedful.explain.reasons import Topic
from heedful.features.corpus import Corpus
from heedful.features.pieces import Pieces
from heedful.features.splits import Part
from heedful.features.vocabulary import Vocabulary
from heedful.progress import progress
from heedful.ragged import Floats, Ints, Ragged, is_repeat, objects
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.limits import MAX_CELL
from heedful.tables.table import TableSpec
from heedful.tasks.answers import sample
from heedful.tasks.answers.evaluation import bm25, ranked
from heedful.tasks.answers.table import MAX_ANSWER, MAX_ANSWERS, PAIRS, candidates_in, document_of, read_pairs
from heedful.tasks.rows import Rows, refusal
from heedful.tasks.sentences.regression import Problem
from heedful.tasks.sentences.request import CHARACTERS_AN_INPUT, Question
from heedful.tasks.sentences.settings import TextSettings
from heedful.tasks.sentences.splitting import split_documents
from heedful.tasks.sentences.table import GLOSSARY, Documents
from heedful.tasks.sentences.task import MAY_BE_SEEN, TextCases, TextTask, check_question
from heedful.tasks.sentences.topics import leading_words
from heedful.tasks.task import Split

Candidate = Annotated[StrictStr, Field(max_length=MAX_ANSWER)]


class AnswerRequest(Request):
    question: Question
    candidates: list[Candidate] = bounded(..., MAX_ANSWERS, "The answers to rank. Their order changes no score.")
    exclude: list[Candidate] = bounded([], MAX_ANSWERS, "Answers to leave out.")

    def size(self) -> int:
        return super().size() + sum(map(len, self.candidates)) // CHARACTERS_AN_INPUT


class EmbedsTexts(Protocol):
    def embed(self, texts: list[str]) -> Floats | None:
        """By its frozen encoder, if it has one."""


@dataclass
class AnswerTask(TextTask):
    """A document is a question and then its candidates, each as one sentence."""

    request_type = AnswerRequest
    PERSON, PEOPLE, TEXT = "question", "questions", "question"
    KEEPS_EVERY_SENTENCE, NEEDS_PERSON = True, False
    write_sample = staticmethod(sample.write_sample)

    @staticmethod
    def layout(settings: TextSettings) -> Layout:
        columns = (("question", "answer", "correct"), ("question_id", "group"))
        return Layout([settings.with_split_column(TableSpec(PAIRS, *columns, decisive=("group",), glossary=GLOSSARY))])

    @classmethod
    def scoring_table(cls, settings: TextSettings) -> TableSpec:
        return TableSpec(PAIRS, ("question", "answer"), ("question_id",), weight=10, glossary=GLOSSARY)

    @classmethod
    def fit(cls, dataset: Dataset, settings: TextSettings, seed: int) -> tuple[Self, Split[Documents]]:
        pairs = read_pairs(dataset, settings.split_column)
        parts, sentence, held_out = split_documents(pairs, settings, seed, dataset.summary, "questions", "questions")
        parts[Part.TEST] = rankable(pairs, parts[Part.TEST], dataset)
        if not pairs.correct[candidates_in(pairs.corpus, parts[Part.TRAINING]).values].any():
            raise UserError("No training question has a right answer.")
        task = cls(settings, Pieces.fit(pairs.corpus, parts[Part.TRAINING], pairs.authors), held_out, None)
        task.describe(dataset.summary)
        return task, Split(pairs, parts, sentence)

    @classmethod
    def load(cls, contents: Contents, settings: TextSettings) -> Self:
        return cls(settings, *cls.stored(contents))

    def problem(self, documents: Any, rows: Ints) -> Problem:
        """From an answer's words alone, which tell how much it reads like one."""
        own = candidates_in(documents.corpus, rows)
        correct = documents.correct[own.values, None]
        targets = sparse.csr_array((correct / max(1e-3, correct.std())).astype(np.float32))
        extras = sparse.csr_array((len(correct), 0))
        return Problem(documents.corpus, self.pieces, Ragged.singly(own.values), rows[own.owners], extras, targets)

    def read(self, requests: Sequence[AnswerRequest]) -> TextCases:
        def checked(request: AnswerRequest) -> tuple[str, list[str]]:
            check_question(request.question)
            lengths = list(map(len, request.candidates))
            if sum(lengths) > MAX_CELL or len(lengths) > MAX_ANSWERS or max(lengths, default=0) > MAX_ANSWER:
                limits = f"{MAX_ANSWERS:,} candidates, of {MAX_ANSWER:,} characters each and {MAX_CELL:,} in all"
                raise RequestError("/candidates", f"A question may have {limits}.")
            return request.question, request.candidates

        inputs = Inputs(len(requests))
        given = inputs.each(checked, requests, ("", list[str]()))
        corpus = Corpus.of(document_of(*own) for own in given)
        texts, pointers = members_of("candidates", [candidates for _, candidates in given])
        is_kept = np.zeros(len(texts), dtype=bool)
        is_kept[inputs.ignore(pointers, {"repeated": is_repeat(pointers.cases, Vocabulary.of(texts).rows(texts))})] = (
            True
        )
        unwanted = [set(request.exclude) for request in requests]
        is_kept &= np.array(
            [text not in unwanted[case] for case, text in zip(pointers.cases, texts, strict=True)], bool
        )
        labels = objects(field.text for field in corpus.fields)
        rows = candidates_in(corpus, np.arange(len(requests))).where(is_kept)
        return TextCases(inputs, Choices.of(requests, Targets(rows, labels, objects([None] * len(labels)))), corpus)

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        frame = rows.table.frame.assign(question_id=rows.cells("question_id"))
        for (id_, question), answers in frame.groupby(["question_id", "question"], sort=False)["answer"]:
            if question and (candidates := [*filter(None, answers)]):
                yield AnswerRequest.unchecked(id=id_ or question, question=question, candidates=candidates)
            for row in answers.index[(answers == "") | (not question)]:
                yield refusal(id_ or question or f"row {row}", row, f"has no {'answer' if question else 'question'}.")

    def held_out(self, dataset: Dataset, settings: TextSettings) -> tuple[Documents, Ints]:
        pairs = read_pairs(dataset, None)
        dataset.summary.notes.append(MAY_BE_SEEN)
        return pairs, rankable(pairs, np.arange(len(pairs)), dataset)

    def evaluate(self, predictor: AnyPredictor, examples: Any, rows: Ints) -> Evaluation:
        assert self.regression
        corpus, frame, own = examples.corpus, examples.frame.iloc[rows], candidates_in(examples.corpus, rows)
        ids, questions, answers = (frame[column].tolist() for column in ("id", "question", "answers"))
        requests = Requests(len(rows), lambda n: AnswerRequest.unchecked(question=questions[n], candidates=answers[n]))
        found = zip(progress(predictor.scores(requests), "Measuring", len(rows)), answers, strict=True)
        model = np.array([scores[answer] for scores, texts in found for answer in texts])
        asked, correct = corpus.documents.offsets[rows][own.owners], examples.correct[own.values]
        baselines = {"bm25": bm25(corpus, asked, own.values)}
        if (vectors := cast(EmbedsTexts, predictor.scorer).embed([*questions, *chain(*answers)])) is not None:
            baselines["encoder_cosine"] = (vectors[own.owners] * vectors[len(rows) :]).sum(1)
        else:
            spelt = self.pieces.spelt(corpus.spellings)
            first, second = (self.pieces.tf_idf(spelt, corpus.sentences, Ragged.singly(n)) for n in (asked, own.values))
            baselines["tfidf_cosine"] = (first * second).sum(1)
        baselines["answer_only"] = self.regression(self.problem(examples, rows))[:, 0]

        def truth(n: int) -> Truth:
            return Truth(ids[n], dict(zip(answers[n], map(float, examples.correct[own[n]]), strict=True)))

        measured = {name: ranked(scores, correct, own) for name, scores in baselines.items()}
        unit = "group" if (frame["group"] != "").any() else "question"
        return Evaluation(examples.people[rows], unit, "map", ranked(model, correct, own), measured, requests, truth)

    def example(self) -> dict[str, Any]:
        """Of common words. Only the first candidate shares some with the question."""
        words = self.common_words()[::-1]
        question, *candidates = self.made_up_text(words, [range(start, len(words)) for start in (0, 2, 7)]).split("\n")
        return {"question": question.replace(".", "?"), "candidates": list(dict.fromkeys(candidates))}

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        yield from super().topics(evidence, labels)
        yield from leading_words(evidence, self.settings.not_in_reasons)

    def regroup(self, effects: pd.DataFrame) -> pd.DataFrame:
        """A label is someone's text, so all count as one."""
        return effects.assign(label="answer", label_name="Answer")

    def shared_effects(self, effects: pd.DataFrame) -> pd.DataFrame:
        return super().shared_effects(self.regroup(effects))

    def predicts(self) -> str:
        return "It predicts whether a candidate answers a question."


def rankable(pairs: Any, rows: Ints, dataset: Dataset) -> Ints:
    """A question with no right answer has no rank to measure."""
    own = candidates_in(pairs.corpus, rows)
    has_answer = np.bincount(own.owners, pairs.correct[own.values], len(rows)) > 0
    dataset.summary.leave_out("held-out questions with no right answer, from measuring", np.sum(~has_answer))
    if not has_answer.any():
        raise UserError("No held-out question has a right answer, so there is nothing to measure.")
    return rows[has_answer]


TASK = AnswerTask
