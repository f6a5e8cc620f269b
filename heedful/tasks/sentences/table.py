"""The `documents` table: one document for each id, in an order that the file's does not change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.corpus import Corpus
from heedful.features.splits import parts_in
from heedful.ragged import Ints
from heedful.tables.dataset import Dataset
from heedful.tables.glossary import Column, Kind
from heedful.tables.table import Table, TableSpec, content_hash
from heedful.tables.times import Times
from heedful.tasks.columns import glossary_of
from heedful.tasks.rows import Rows, numbered
from heedful.tasks.sentences.request import MAX_WORDS
from heedful.tasks.sentences.settings import TextSettings

DOCUMENTS, ID = "documents", "document_id"
HAS_WORD = r"[\pL\pN\p{So}]"
GLOSSARY = glossary_of(
    {
        "text": Column(Kind.PROSE, synonyms=(r".*text|body|content|note|article|abstract|document|report",)),
        "summary": Column(Kind.PROSE, synonyms=(r".*summary|highlights?|tldr|target|abstract|title",)),
        "label": Column(Kind.CODE, synonyms=(r"labels?|class|target|topic|tag|.*code|category",)),
        ID: Column(Kind.OPTIONAL_ID, alias=r"(doc|note|article)_?id", lookalike=r"id|(document|report|paper|pm)_?id"),
        "group": Column(
            Kind.SHARED_ID, alias=r"(patient|subject|person|group)_?id|mrn", lookalike=r"patient|(author|user)_?id"
        ),
        "question": Column(Kind.PROSE, synonyms=(r".*question.*|query",)),
        "question_id": Column(Kind.OPTIONAL_ID, alias=r"q_?id|query_?id"),
        "answer": Column(Kind.PROSE, synonyms=(r".*answer.*|passage|sentence|candidate|reply|response|label",)),
        "correct": Column(Kind.FLAG, synonyms=(r"label|(is_?)?(correct|relevant|right|selected)|relevance",)),
        "story": Column(Kind.PROSE, synonyms=(r"context|passage|record|note|.*text",)),
        "follow_up": Column(Kind.PROSE, lookalike=r"(clarifying|supplementary)_?question|clarification"),
        "feedback": Column(Kind.PROSE),
        "supporting": Column(Kind.VALUE, lookalike=r"supporting_?(facts?|sentences?)"),
        "image": Column(Kind.VALUE, synonyms=(r".*(image|img|picture|photo|scan).*|.*(path|file).*",)),
        "video": Column(Kind.VALUE, synonyms=(r".*(video|clip|frames).*|.*(path|file).*",)),
        "category": Column(Kind.VALUE, lookalike=r"section|desk|channel"),
    }
)


def documents_table(answer: str | None, *others: str) -> TableSpec:
    """A patient's id that went unread would put their notes on both sides of the split."""
    required, decisive = (("text", answer), ("group", ID)) if answer else (("text",), (ID,))
    spec = TableSpec(DOCUMENTS, required, (*decisive, *others), decisive=decisive, weight=10, glossary=GLOSSARY)
    return spec if answer else replace(spec, row_id=ID)


@dataclass(frozen=True)
class Grouped:
    """`frame` has each example's `id` and `group`, its `copy`, which hashes its content, and its `person`.

    That is its group if it has one, and otherwise its copy.
    """

    frame: pd.DataFrame
    times: Times | None
    parts: Ints | None  # from the user's column

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def people(self) -> Ints:
        return pd.factorize(self.frame["person"])[0]

    @property
    def authors(self) -> Ints:
        """For counting who uses a word. Where some examples have a group, those with none may all be one patient's."""
        groups = self.frame["group"]
        return pd.factorize(groups)[0] if (groups != "").any() else self.people

    def identified(self) -> pd.DataFrame:
        return self.frame[["person", "copy"]].rename(columns={"person": "id"})


@dataclass(frozen=True)
class Documents(Grouped):
    corpus: Corpus
    answers: pd.Series  # the labels or summaries, by their documents' rows


def read_documents(dataset: Dataset, settings: TextSettings, answer: str) -> Documents:
    table, summary = dataset.tables[DOCUMENTS], dataset.summary
    table = filled_in(table) if ID in table.frame else table
    table = summary.drop(table, ~table["text"].str.contains(HAS_WORD), "documents rows whose text has no words")
    frame, times = table.frame.reindex(columns=[ID, "text", "group", "category", answer], fill_value=""), None
    if settings.needs_time:
        if "time" not in table.frame:
            raise UserError(f"{table.origin} has no column 'time', and this model needs it. See --column time=NAME.")
        table, times = summary.timed(table, DOCUMENTS, settings.dates)
        frame = table.frame.reindex(columns=frame.columns, fill_value="").assign(time=times.values)
        summary.note_times(times)
    if column := settings.split_column:
        frame["part"] = parts_in(table, column)
    frame = frame.sort_values(list(frame), kind="stable")
    frame = frame.assign(row=frame.index, id=numbered(table.frame.get(ID), table.frame.index)).reset_index(drop=True)
    owners = np.cumsum((frame[ID] == "") | ~frame[ID].duplicated()) - 1
    answers = frame[answer].set_axis(owners)
    answers = answers[(answers != "") & ~pd.MultiIndex.from_arrays([owners, answers]).duplicated()]
    frame = frame[np.diff(owners, prepend=-1) > 0].reset_index(drop=True)
    corpus = Corpus.of(frame["text"].tolist())
    if (corpus.lengths > MAX_WORDS).any():
        row = frame["row"][corpus.lengths.argmax()]
        raise UserError(f"{table.origin}, row {row}: 'text' has more than {MAX_WORDS:,} words, which is the limit.")
    frame = with_people(frame, letters_of(frame["text"]))
    summary.count("documents", len(frame))
    if (frame["group"] != "").any():
        summary.count("groups", frame["person"].nunique())
    summary.count("sentences", len(corpus.sentences))
    summary.count("words", len(corpus.sentences.values))
    times = times and times._replace(values=frame["time"].to_numpy())
    return Documents(frame, times, frame["part"].to_numpy() if "part" in frame else None, corpus, answers)


def letters_of(texts: pd.Series) -> pd.Series:
    """Texts that differ only by case, spacing and punctuation are copies."""
    return texts.str.lower().str.replace(r"[^\pL\pN]+", "", regex=True)


def with_people(frame: pd.DataFrame, contents: pd.Series) -> pd.DataFrame:
    copies = pd.Series(content_hash(contents), frame.index).astype(str)
    return frame.assign(copy=copies, person=frame["group"].mask(frame["group"] == "", copies))


def filled_in(table: Table) -> Table:
    """A document's text, group, category and time need be on only one of its rows, and must not differ."""
    frame, has_id = table.frame.copy(), (table[ID] != "").to_numpy()
    for column in [name for name in ("text", "group", "category", "time") if name in frame]:
        cells = frame[column]
        first = cells.where(cells != "").groupby(frame[ID].to_numpy()).transform("first").fillna("")
        problem = f"differs from that of an earlier row with this {ID}. Give each document an id of its own."
        table.refuse(has_id & (cells != "") & (cells != first), column, problem)
        frame[column] = cells.mask(has_id, first)
    return replace(table, frame=frame)


def distinct_documents(rows: Rows) -> Iterator[tuple[int, int, str, str]]:
    """For scoring: the position, row number, id and text of each different text of an id."""
    frame = rows.table.frame.reset_index(names="row")
    has_text = (frame["text"] != "").groupby(frame[ID]).transform("any")
    frame = frame[(frame["text"] != "") | ~has_text].drop_duplicates([ID, "text"])
    return zip(frame.index, frame["row"], frame[ID], frame["text"], strict=True)
