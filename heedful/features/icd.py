"""ICD-9-CM and ICD-10-CM: one id for every spelling of a code, and each code's name, parent and CCS group."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

TABLE = Path(__file__).parent / "data" / "icd.parquet"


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
        """The code without its dot, or None if the text is not spelt like a code of this system."""
        text = text.strip().upper().replace(",", ".")
        if self.prefix == "ICD9":
            text = re.sub(r"^[0-9]{1,2}(?=\.|$)", lambda short: short[0].zfill(3), text)
        return text.replace(".", "") if self.spelling.fullmatch(text) else None


ICD9 = IcdSystem("ICD9", "ICD-9", re.compile(r"(?:[0-9]{3}|V[0-9]{2})\.?[0-9]{0,2}|E[0-9]{3}\.?[0-9]?"))
ICD10 = IcdSystem("ICD10", "ICD-10", re.compile(r"[A-Z][0-9A][0-9A-Z]\.?[0-9A-Z]{0,4}"))
ICD_SYSTEMS = {system.prefix: system for system in (ICD9, ICD10)}


def system_prefix(name: str) -> str:
    """The prefix of a system's ids: `ICD9` for `icd9`, `ICD-9-CM` or `9`, and any other name in capitals."""
    icd = re.fullmatch(r"(?:ICD)?0?(9|10)(?:CM)?", re.sub(r"[\s_-]", "", name.upper()))
    return f"ICD{icd[1]}" if icd else name.strip().upper()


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
    """A code that is not listed, such as a retired one, stands under its nearest listed prefix."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self._rows = {node: row for row, node in enumerate(table["id"].tolist())}
        self._names, self._parents, self._groups = (table[column].array for column in ("name", "parent", "group"))

    def __contains__(self, node: object) -> bool:
        return node in self._rows

    def read(self, text: str, system: IcdSystem) -> str | None:
        """The code's id, or None if it is in none of the system's categories."""
        code = system.undotted(text)
        # 38.9 is 038.9 after a spreadsheet, but 39.61 and 03.31 are procedures.
        if (
            code
            and re.match(r"\s*\d\d?[.,]\d", text)
            and (text.strip()[0] == "0" or system.node(code) not in self._rows)
        ):
            return None
        return system.node(code) if code and system.node(system.category(code)) in self._rows else None

    def name(self, node: str) -> str | None:
        if node in self._rows:
            return self._names[self._rows[node]]
        parent = self.parent(node)
        return f"{self.name(parent)} (unlisted subcode)" if parent else None

    def parent(self, node: str) -> str | None:
        if node in self._rows:
            return self._parents[self._rows[node]] or None
        return next((prefix for prefix in prefixes_of(node) if prefix in self._rows), None)

    def group(self, node: str) -> str | None:
        """The CCS group, or None where the codes under this one fall in several."""
        listed = node if node in self._rows else self.parent(node)
        return (self._groups[self._rows[listed]] or None) if listed else None


@cache
def built_in_catalogue() -> IcdCatalogue:
    return IcdCatalogue(pd.read_parquet(TABLE))
