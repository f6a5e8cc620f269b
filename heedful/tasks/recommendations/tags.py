"""Items' tags, from cells of `components` that may hold several."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from heedful.bundle import Contents
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ragged
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tables.table import Table

STRAY_SHARE = 0.05
SOMETIMES = (",", "/", " ")  # which may also be part of a tag, as in Science Fiction
LIST = re.compile(r"""\[([^\[\]]*|['"].*['"])\]|\{([^{}]*)\}|c?\((['"].*)\)""")
MEMBER = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,\s][^,]*""")


@dataclass(frozen=True)
class Tags:
    names: Vocabulary
    rows: Ragged  # each item's
    separator: str | None = None
    n_learnt: int | None = None  # if training knew only the first of them

    @classmethod
    def none(cls, n_items: int, separator: str | None = None) -> Tags:
        return cls(Vocabulary([]), Ragged.empty(n_items), separator)

    def updated(self, parts: Table, items: Vocabulary, summary: Summary) -> Tags:
        """An item's tags here take the place of those that it had."""
        tagged = parts.where(parts["vector"] == "")
        cells = [cell for cell in tagged["component"].unique().tolist() if cell not in self.names]
        separator = self.separator or (separator_of(cells) if cells else None)
        tagged = one_tag_a_row(tagged, cells, separator, summary)
        names = Vocabulary(dict.fromkeys([*self.names, *Vocabulary.of(tagged["component"])]))
        summary.count("new tags" if len(self.names) else "tags", len(names) - len(self.names))
        given = Ragged.from_pairs(items.rows(tagged["item_id"]), names.rows(tagged["component"]), len(items))
        return Tags(names, self.rows.overridden_by(given), separator, self.n_learnt)

    @cached_property
    def learnt(self) -> Tags:
        """Those that a network has a vector for."""
        if self.n_learnt is None:
            return self
        return Tags(Vocabulary(self.names.ids[: self.n_learnt]), self.rows.where(self.rows.values < self.n_learnt))

    def of(self, item: int) -> list[str]:
        return self.names.array[self.rows[item]].tolist()

    def save(self, contents: Contents) -> None:
        contents.encoders.put_vocabulary("tags", self.names)
        contents.store.put_ragged("tags", self.rows)
        contents.facts |= {"tag_separator": self.separator, "learnt_tags": len(self.learnt.names)}

    @classmethod
    def load(cls, contents: Contents, separator: str | None) -> Tags:
        names, facts = contents.encoders.vocabulary("tags"), contents.facts
        rows = contents.store.ragged("tags")
        return cls(names, rows, facts.get("tag_separator", separator), facts.get("learnt_tags", len(names)))


def component_rows(dataset: Dataset, summary: Summary) -> Table:
    """The complete rows of `components`, or none. Those of tags have an empty `vector`."""
    columns = ["item_id", "component", "vector"]
    if not (table := dataset.tables.get("components")):
        return Table(pd.DataFrame(columns=columns, dtype=str), "")
    table = summary.drop_incomplete(table, "components", "item_id", "component")
    return replace(table, frame=table.frame.reindex(columns=columns, fill_value=""))


def one_tag_a_row(table: Table, cells: list[str], separator: str | None, summary: Summary) -> Table:
    """Only `cells` may hold several."""
    if separator == "none" or not cells:
        return table
    separator = " " if separator == "space" else separator
    tags = {cell: [cell] for cell in table["component"].unique()} | {cell: tags_in(cell, separator) for cell in cells}
    rows = table.frame.assign(component=table["component"].astype(object).map(tags)).explode("component").dropna()
    if len(rows) > len(table):
        how = f"parted by {separator!r}" if separator else "as a list"
        summary.notes.append(f"Some cells hold several tags, {how}. See --set tag_separator.")
    return replace(table, frame=rows.astype(str))


def separator_of(cells: list[str]) -> str | None:
    """Where cells are combinations of tags, parting them leaves fewer tags than there were cells."""
    cells = [cell for cell in cells if listed_in(cell) is None]
    bars, semicolons, commas = (sum(separator in cell for cell in cells) for separator in "|;,")
    if bars or semicolons > STRAY_SHARE * commas:
        return "|" if bars else ";"
    for separator in SOMETIMES:
        parts = [tags_in(cell, separator) for cell in cells]
        lengths = pd.Series(map(len, parts), dtype=int)
        are_keywords = separator == "," and (lengths > 1).mean() > 0.5 and lengths.nunique() > 2
        are_combined = len(set().union(*parts)) < 0.8 * len(cells) and (separator != " " or not are_names(parts))
        if are_keywords or are_combined:
            return separator
    return ";" if semicolons else None


def are_names(parts: list[list[str]]) -> bool:
    """A tag can stand anywhere in a cell. The words of names such as Men's Shoes and Men's Jeans keep their places."""
    places = defaultdict(set)
    for words in parts:
        for place, word in enumerate(words):
            places[word].add((place == 0, place == len(words) - 1))
    are_capitalised = all(words[0][0].isupper() for words in parts if words)
    return are_capitalised and 3 * sum(len(own) > 1 for own in places.values()) < len(places)


def listed_in(cell: str) -> list[str] | None:
    """A list as JSON, Python, NumPy, R, Spark or PostgreSQL writes one."""
    if not (listed := LIST.fullmatch(cell)):
        return None
    return [unquoted(member) for member in MEMBER.findall(next(filter(None, listed.groups()), ""))]


def unquoted(member: str) -> str:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(member) if member[0] in "'\"" else member
    return member


def tags_in(cell: str, separator: str | None) -> list[str]:
    if (parts := listed_in(cell)) is None:
        parts = cell.split(separator) if separator else [cell]
    return list(filter(None, map(str.strip, parts)))
