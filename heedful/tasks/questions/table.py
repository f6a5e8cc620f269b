"""The `questions` table as examples, and the answers that can be learnt from it."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.corpus import Corpus, TextField
from heedful.features.images import Unreadable
from heedful.features.privacy import count_patients, enough_patients
from heedful.features.splits import parts_in
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Ints, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.limits import MAX_ID
from heedful.tables.summary import Summary
from heedful.tables.table import TableSpec
from heedful.tasks.pictures.files import values_in
from heedful.tasks.questions.request import MAX_STORY_SENTENCES, QuestionRequest
from heedful.tasks.questions.subjects import Subject
from heedful.tasks.rows import numbered
from heedful.tasks.sentences.labels import MAX_LABELS, Labels, commonest_spellings
from heedful.tasks.sentences.request import MAX_QUESTION
from heedful.tasks.sentences.table import GLOSSARY, HAS_WORD, Documents, with_people

QUESTIONS, ID = "questions", "question_id"
PLAIN_LENGTHS = (1, 2, 3)  # in words
TEXTS = ("question", "answer", "feedback", "follow_up", "supporting", "group")


def questions_table(subject: Subject, is_answered: bool) -> TableSpec:
    if is_answered:
        optional = (ID, "group", *subject.OPTIONAL)
        return TableSpec(
            QUESTIONS, ("question", "answer", subject.COLUMN), optional, decisive=optional[1:], glossary=GLOSSARY
        )
    spec = TableSpec(QUESTIONS, ("question", subject.COLUMN), (ID, *subject.OPTIONAL[:1]), glossary=GLOSSARY)
    return replace(spec, row_id=ID, weight=10)


def request_for(subject: Subject, question: str, value: Any, feedback: str, **fields: Any) -> QuestionRequest:
    return QuestionRequest.unchecked(
        question=question, feedback=feedback or None, **{subject.FIELDS[0]: value}, **fields
    )


def document_of(subject: Subject, question: str, given: Any) -> list[TextField]:
    return [TextField("/question", question), *subject.texts(given)]


def read_questions(dataset: Dataset, subject: Subject, split_column: str | None) -> Documents:
    """A row with a `follow_up` gives two examples: that question back, and the answer once `feedback` is given.

    The frame has each one's `value` for its request, and whether it `asks` back.
    """
    table, summary = dataset.tables[QUESTIONS], dataset.summary
    table = summary.drop(table, ~table["question"].str.contains(HAS_WORD), "questions rows whose question has no words")
    table = summary.drop(
        table, ~table[subject.COLUMN].str.contains(HAS_WORD), f"questions rows with no {subject.COLUMN}"
    )
    frame = table.frame.reindex(columns=list(TEXTS), fill_value="")
    for column, most in (
        ("question", MAX_QUESTION),
        ("feedback", MAX_QUESTION),
        ("answer", MAX_ID),
        ("follow_up", MAX_ID),
    ):
        table.refuse(frame[column].str.len() > most, column, f"has more than {most:,} characters, which is the limit.")
    problem = "is not a list of sentences' numbers, such as `2 5`."
    table.refuse(~frame["supporting"].str.fullmatch(r"(\d{1,6}(\.0)?([\s,;]+|$))*"), "supporting", problem)
    values = values_in(table, subject.COLUMN, lambda cell: subject.value_of(cell, dataset.folder))
    frame = frame.assign(
        value=pd.Series(values, frame.index, object),
        cell=table[subject.COLUMN],
        id=numbered(table.frame.get(ID), frame.index),
    )
    frame = frame.assign(row=frame.index, part=parts_in(table, split_column) if split_column else 0, asks=False)
    is_open = frame["follow_up"] != ""
    asking = frame[is_open].assign(answer=frame["follow_up"][is_open], feedback="", supporting="", asks=True)
    summary.leave_out("questions rows with no answer", np.sum(~is_open & (frame["answer"] == "")))
    frame = pd.concat([frame[(frame["answer"] != "") & (~is_open | (frame["feedback"] != ""))], asking])
    if frame.empty:
        raise UserError(f"{table.origin}: 'answer' is always empty.")
    frame = frame.sort_values(["cell", *TEXTS, "id"], kind="stable", ignore_index=True).drop(columns="cell")
    try:
        frame = with_people(frame, subject.identities(frame["value"]))
    except Unreadable as error:
        raise UserError(f"{table.origin}: a {subject.COLUMN} cannot be read: {error}.") from None
    requests = (
        request_for(subject, *own) for own in zip(frame["question"], frame["value"], frame["feedback"], strict=True)
    )
    corpus = Corpus.of(document_of(subject, request.question, subject.given(request)) for request in requests)
    if (lengths := corpus.documents.lengths).max() > MAX_STORY_SENTENCES + 2:
        raise UserError(
            f"{table.origin}, row {frame['row'][lengths.argmax()]}: a story may have {MAX_STORY_SENTENCES:,} sentences."
        )
    summary.count(subject.PLURAL, frame["copy"].nunique())
    summary.count("questions", len(frame))
    summary.counts |= {"questions back": len(asking)} if len(asking) else {}
    return Documents(frame, None, frame["part"].to_numpy() if split_column else None, corpus, frame["answer"])


def can_be_stored(answers: Vocabulary, rows: Ints, corpus: Corpus, training: Ints, people: Ints) -> Bools:
    """An answer that few groups have may be something said of one patient, unless it is a few common words."""
    least, groups = max(1, enough_patients(len(sorted_set(people)))), count_patients(rows, people, len(answers))
    spelt = list(map(words_of, answers))
    words = Vocabulary(dict.fromkeys(chain(corpus.spellings, *spelt)))
    of_answers, sentences = Ragged.from_lists(map(words.known_rows, spelt)), corpus.documents.take(training)
    asked, given = corpus.sentences.take(sentences.values), of_answers.take(rows)
    users = people[np.append(sentences.owners[asked.owners], given.owners)]
    is_rare = count_patients(np.append(asked.values, given.values), users, len(words)) < least
    is_plain = np.bincount(of_answers.owners, is_rare[of_answers.values], len(answers)) == 0
    return (groups >= least) | (groups > 1) & is_plain & np.isin(of_answers.lengths, PLAIN_LENGTHS)


def fit_answers(questions: Documents, training: Ints, rank: int, summary: Summary) -> tuple[Labels, Bools]:
    """Also which of them ask back."""
    every, rows = Vocabulary.with_rows(commonest_spellings(questions.answers))
    is_kept = can_be_stored(every, own := rows[training], questions.corpus, training, questions.authors[training])
    if not 2 <= is_kept.sum() <= MAX_LABELS:
        raise UserError(
            f"{is_kept.sum():,} answers are in enough training groups to be stored, and from 2 to {MAX_LABELS:,} "
            "are needed. This model chooses among short answers that recur. To rank passages, use poa."
        )
    summary.count("answers", is_kept.sum())
    if share := np.mean(~is_kept[own]):
        summary.notes.append(
            f"For {share:.0%} of the training questions, too few groups have the answer for it to be stored. The model "
            "gives such an answer only if the question offers it."
        )
    truth, ids = Ragged.singly(own).matrix(len(every))[:, np.flatnonzero(is_kept)], every.array[is_kept]
    asks = np.bincount(own, questions.frame["asks"].to_numpy()[training], len(every)) > 0
    return Labels.of_truth(ids, ids, truth, True, rank), asks[is_kept]
