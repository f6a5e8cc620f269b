"""The `pairs` table, as sources that each have their references."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heedful.features.splits import parts_in
from heedful.features.tokens import Tokens, tokens_of
from heedful.ragged import Ints, Objects, Ragged
from heedful.tables.glossary import Column, Kind
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tasks.columns import glossary_of
from heedful.tasks.rows import numbered
from heedful.tasks.sentences.table import GLOSSARY as OF_DOCUMENTS
from heedful.tasks.sentences.table import HAS_WORD, Grouped, with_people
from heedful.tasks.texts.request import MAX_CHARACTERS, MAX_TOKENS, TOO_LONG

PAIRS, ID = "pairs", "source_id"
GLOSSARY = glossary_of(
    {
        "source": Column(Kind.PROSE, synonyms=(r"src|input|original|.*source.*", r"sentence|text|title")),
        "target": Column(
            Kind.PROSE,
            synonyms=(r"tgt|trg|output|.*target.*|translation|caption|description|report|annotation", "text"),
        ),
        ID: Column(Kind.OPTIONAL_ID, lookalike=r"id|(pair|image|sentence|item|product)_?id"),
        "series_id": Column(Kind.ID, synonyms=(r"(record|well|log|trace|signal)?_?id|well|uwi",)),
        "name": Column(Kind.TEXT, synonyms=(r"channel|lead|curve|mnemonic|sensor|signal|metric|variable|parameter",)),
        "value": Column(Kind.VALUE, synonyms=(r"reading|result|measurement|amplitude",)),
        **{name: OF_DOCUMENTS[name] for name in ("group", "image")},
    }
)


def pairs_table(column: str, *optional: str) -> TableSpec:
    return TableSpec(PAIRS, (column, "target"), (*optional, "group"), decisive=("group",), glossary=GLOSSARY)


@dataclass(frozen=True)
class Pairs(Grouped):
    """An example is a source, whose `value` the frame has as a request gives it."""

    texts: Objects  # the targets
    tokens: Tokens  # theirs
    references: Ragged  # each source's rows of those
    trained_on: Ints | None = None  # where this is the training data


def is_too_long(text: str) -> bool:
    return len(text) > MAX_TOKENS and (len(text) > MAX_CHARACTERS or len(tokens_of(text)[0]) > MAX_TOKENS)


def check_lengths(table: Table, column: str) -> None:
    table.refuse(table[column].map(is_too_long), column, f"has {TOO_LONG} Split it into sentences.")


def with_words(table: Table, column: str, summary: Summary) -> Table:
    table = summary.drop(table, ~table[column].str.contains(HAS_WORD), f"pairs rows whose {column} has no words")
    check_lengths(table, column)
    return table


def pairs_in(
    table: Table, column: str, values: Objects, identities: Callable[[pd.Series], pd.Series], split_column: str | None
) -> Pairs:
    """`values` has each row's source. They are sorted, so that the order of a file's rows changes nothing."""
    rows = table.frame.reindex(columns=[column, "group", "target"], fill_value="")
    ids = table[column] if column.endswith("_id") else numbered(table.frame.get(ID), rows.index)
    rows = rows.assign(value=pd.Series(values, rows.index, object), id=ids, row=rows.index)
    rows = rows.assign(part=parts_in(table, split_column) if split_column else 0).reset_index(drop=True)
    keys = [column, "group", "part"]
    rows = rows.sort_values([*keys, "target", "id"], kind="stable").drop_duplicates([*keys, "target"])
    is_first = ~rows.duplicated(keys).to_numpy()
    frame = rows[is_first].drop(columns=[column, "target"]).reset_index(drop=True)
    references = Ragged(np.arange(len(rows)), np.append(np.flatnonzero(is_first), len(rows)))
    parts, texts = frame["part"].to_numpy() if split_column else None, rows["target"].to_numpy(dtype=object)
    return Pairs(with_people(frame, identities(frame["value"])), None, parts, texts, Tokens.of(texts), references)
