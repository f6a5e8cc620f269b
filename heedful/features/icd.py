"""ICD-9-CM and ICD-10: one id for every spelling of a code, and each code's name, parent and CCS group."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import pandas as pd

TABLE = Path(__file__).parent / "data" / "icd.parquet"
# The dagger and asterisk of paired codes, Germany's ! for a secondary one, and dashes that fill a short one.
MARKS = r"[\u2020\u2021+*!#\s]"
MARKED = re.compile(rf"{MARKS}*(?:D(?=[A-Z]\d\d))?(.+?)(?:{MARKS}|[.-])*")  # Denmark puts D before every diagnosis


@dataclass(frozen=True)
class IcdSystem:
    prefix: str
    title: str
    spelling: re.Pattern[str]

    def category(self, code: str) -> str:
        return code[:4] if self.prefix == "ICD9" and code.startswith("E") else code[:3]

    def node(self, code: str) -> str:
        """The id of an undotted code: `4280` is `ICD9:428.0`."""
        category = self.category(code)
        return f"{self.prefix}:{category}.{code[len(category) :]}".rstrip(".")

    def undotted(self, text: str) -> str | None:
        """The code without its dot and marks, or None if the text is not spelt like a code of this system."""
        text = unmarked(text)
        if self.prefix == "ICD9":
            text = re.sub(r"^[0-9]{1,2}(?=\.|$)", lambda short: short[0].zfill(3), text)
        else:
            text = re.sub(r"(?<=\d)(?:\+(?=\d$)| (?=[A-Z]{1,2}$))", "", text)  # France's M45+0; G30.1 D
        return text.replace(".", "") if self.spelling.fullmatch(text) else None


ICD9 = IcdSystem("ICD9", "ICD-9", re.compile(r"(?:[0-9]{3}|V[0-9]{2})\.?[0-9]{0,2}|E[0-9]{3}\.?[0-9]?"))
ICD10 = IcdSystem("ICD10", "ICD-10", re.compile(r"[A-Z][0-9A][0-9A-Z]\.?[0-9A-Z]{0,4}"))
ICD_SYSTEMS = {system.prefix: system for system in (ICD9, ICD10)}


def unmarked(text: str) -> str:
    text = text.strip().upper().replace(",", ".")
    return parts[1] if (parts := MARKED.fullmatch(text)) else text


def split_node(node: str) -> tuple[IcdSystem, str] | None:
    """The system and undotted code of an ICD code's id. None for a block, a chapter or any other id."""
    prefix, _, code = node.partition(":")
    return (ICD_SYSTEMS[prefix], code.replace(".", "")) if prefix in ICD_SYSTEMS and "-" not in code else None


def category_of(node: str) -> str | None:
    return node.partition(".")[0] if split_node(node) else None


def prefixes_of(node: str) -> list[str]:
    """The ids of an ICD code's shorter forms, from the longest to its category."""
    if not (parts := split_node(node)):
        return []
    system, code = parts
    return [system.node(code[:end]) for end in range(len(code) - 1, len(system.category(code)) - 1, -1)]


class IcdCatalogue:
    """A code that is not listed, such as a retired or national one, stands under its nearest prefix or its block."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self._rows = {node: row for row, node in enumerate(table["id"].tolist())}
        self._names, self._parents, self._groups = (table[column].array for column in ("name", "parent", "group"))

    def __contains__(self, node: object) -> bool:
        return node in self._rows

    @cached_property
    def _icd10_categories(self) -> list[str]:
        return sorted(self.table["id"][self.table["id"].str.fullmatch(r"ICD10:[A-Z]\d\d")])

    def read(self, text: str, system: IcdSystem) -> str | None:
        """The code's id, or None if it has no place in the system."""
        if not (code := system.undotted(text)):
            return None
        if (node := system.node(code)) not in self._rows and len(code) > 3 and code.endswith("X"):
            node = system.node(code[:3] + code[3:].rstrip("X"))  # Britain fills I10 out to I10X
        if node not in self._rows and re.fullmatch(r"M[89]\d{3}[012369]", code) and "." not in text:
            return None  # a tumour's morphology, such as M8140/3, and no disease of bone
        # 38.9 is 038.9 after a spreadsheet, but 39.61 and 03.31 are procedures.
        if re.match(r"\s*\d\d?[.,]\d", text) and (text.strip()[0] == "0" or node not in self._rows):
            return None
        return node if node in self._rows or self.parent(node) else None

    def lists_category(self, node: str | None) -> bool:
        return node is not None and category_of(node) in self._rows

    def lists(self, text: str, *systems: IcdSystem) -> bool:
        """Whether the text is a listed code of one of these systems, or by default of either."""
        return any(self.read(text, system) in self._rows for system in systems or ICD_SYSTEMS.values())

    def name(self, node: str) -> str | None:
        if node in self._rows:
            return self._names[self._rows[node]]
        parent = self.parent(node)
        return f"{self.name(parent)} (unlisted subcode)" if parent else None

    def parent(self, node: str) -> str | None:
        if node in self._rows:
            return self._parents[self._rows[node]] or None
        return next((prefix for prefix in prefixes_of(node) if prefix in self._rows), None) or self._block(node)

    def _block(self, node: str) -> str | None:
        """For an ICD-10 category that a country added: the block of the nearest listed one with its letter."""
        if not re.fullmatch(r"ICD10:[A-Z]\d\d", category := category_of(node) or ""):
            return None
        place = bisect_right(self._icd10_categories, category)
        neighbours = self._icd10_categories[max(0, place - 1) : place + 1]
        return next((self.parent(other) for other in neighbours if other[:-2] == category[:-2]), None)

    def group(self, node: str) -> str | None:
        """The CCS group, or None where the codes under this one fall in several."""
        listed = node if node in self._rows else self.parent(node)
        return (self._groups[self._rows[listed]] or None) if listed else None

    def groups_under(self, nodes: Collection[str]) -> set[str]:
        """The CCS groups of these codes, categories or blocks, and of all the codes below them."""
        groups = {self.group(node) for node in nodes}
        while len(nodes):
            below = self.table[self.table["parent"].isin(nodes)]
            groups, nodes = groups | set(below["group"]), below["id"]
        return set(filter(None, groups))


@cache
def built_in_catalogue() -> IcdCatalogue:
    return IcdCatalogue(pd.read_parquet(TABLE))
