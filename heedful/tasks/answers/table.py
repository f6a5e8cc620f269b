"""The `pairs` table, as questions that each have their candidates."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.corpus import Corpus, TextField, fields_of
from heedful.features.splits import parts_in
from heedful.ragged import Bools, Ints, Ragged
from heedful.tables.dataset import Dataset
from heedful.tasks.sentences.request import MAX_QUESTION
from heedful.tasks.sentences.table import HAS_WORD, Documents, letters_of, with_people

PAIRS = "pairs"
MAX_ANSWER, MAX_ANSWERS = 10_000, 1_000


def document_of(question: str, candidates: Iterable[str]) -> list[TextField]:
    return [TextField("/question", question), *fields_of("", list(candidates), "candidates")]


def candidates_in(corpus: Corpus, rows: Ints) -> Ragged:
    """Each document's sentences after its question."""
    own = corpus.documents.take(rows)
    return own.where(own.places > 0)


@dataclass(frozen=True)
class Answered(Documents):
    correct: Bools  # of each sentence


def read_pairs(dataset: Dataset, split_column: str | None) -> Answered:
    """Candidates are sorted by their text, so that their order in the file reaches nothing."""
    table, summary = dataset.tables[PAIRS], dataset.summary
    table = summary.drop_incomplete(table, PAIRS, "correct")
    for column, most in (("question", MAX_QUESTION), ("answer", MAX_ANSWER)):
        table = summary.drop(table, ~table[column].str.contains(HAS_WORD), f"pairs rows whose {column} has no words")
        table.refuse(table[column].str.len() > most, column, f"has more than {most:,} characters, which is the limit.")
    rows = table.frame.reindex(columns=["question_id", "question", "group", "answer"], fill_value="")
    rows = rows.assign(correct=table.flags("correct"), part=parts_in(table, split_column) if split_column else 0)
    keys = ["question", "question_id", "group"]
    if split_column:
        table.refuse(rows.groupby(keys)["part"].transform("nunique") > 1, split_column, "differs within one question.")
    rows = rows.groupby([*keys, "answer"], as_index=False).max()
    summary.leave_out("pairs rows that repeat an answer to one question", len(table) - len(rows))
    frame = rows.groupby(keys, as_index=False).agg(answers=("answer", list), part=("part", "first"))
    if (most := frame["answers"].str.len().max()) > MAX_ANSWERS:
        raise UserError(f"{table.origin}: one question has {most:,} answers, and the limit is {MAX_ANSWERS:,}.")
    corpus = Corpus.of(map(document_of, frame["question"], frame["answers"]))
    correct = np.zeros(len(corpus.sentences), dtype=bool)
    correct[corpus.documents.places > 0] = rows["correct"]
    if rows["correct"].all() or not rows["correct"].any():
        raise UserError(f"{table.origin}: 'correct' is always the same. Give each question right and wrong answers.")
    frame = frame.assign(id=frame["question_id"].mask(frame["question_id"] == "", frame["question"]))
    summary.count("questions", len(frame))
    summary.count("right answers", correct.sum())
    parts = frame["part"].to_numpy() if split_column else None
    return Answered(with_people(frame, letters_of(frame["question"])), None, parts, corpus, pd.Series(), correct)
