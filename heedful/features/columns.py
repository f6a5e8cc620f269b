"""Finding our columns among a user's, whatever their case and spacing."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.guesses import likely_columns, likely_format_of_header
from heedful.features.table import MISSING, Table, TableSpec

Renames = Mapping[str, str]  # our column -> the user's
YOURS = "YOURS"
SLOT = "\0"  # joins a wide column's name, its number and its system


def column_key(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().strip("'\"\ufeff").strip().casefold())


def squeezed(name: object) -> str:
    """`PatientID` is `patient_id`."""
    return re.sub(r"[_.]", "", column_key(name))


class ColumnFinder:
    def __init__(self, spec: TableSpec, renames: Renames, origin: str) -> None:
        self.spec, self.origin = spec, origin
        self.renamed: frozenset[str] = frozenset()
        self.headings: dict[str, str] = {}
        self.theirs = {ours: renames.get(f"{spec.name}.{ours}", renames.get(ours, ours)) for ours in spec.columns}
        self.slots: list[tuple[str, str]] = []  # a system, if any, and a pattern for columns
        if spec.wide and re.search(r"[,*]", self.theirs[spec.wide]):
            parts = (part.strip().rpartition(":") for part in self.theirs[spec.wide].split(",") if part.strip())
            self.slots = [(system, name) for system, _, name in parts]
        # A rename without a table's name is meant for the tables that have that column; the others keep ours.
        taken = {column_key(name) for name in self.theirs.values()}
        self.names = {ours: [name, *([] if ours in taken else [ours])] for ours, name in self.theirs.items()}

    def match(self, header: Sequence[object]) -> dict[str, list[int]]:
        """A name as it is spelt wins over one that matches only without its separators."""
        spellings = [(spell, [spell(name) for name in header]) for spell in (column_key, squeezed)]
        found = {}
        for ours, names in self.names.items():
            places = (
                [i for i, key in enumerate(keys) if key == spell(name)] for name in names for spell, keys in spellings
            )
            found[ours] = next(filter(None, places), [])
        if self.slots:
            found[str(self.spec.wide)] = [*self.slot_positions(header)][:1]
        return {ours: positions for ours, positions in found.items() if positions}

    def slot_positions(self, header: Sequence[object]) -> dict[int, str]:
        keys = [squeezed(name) for name in header]
        return {
            i: system for system, name in self.slots for i, key in enumerate(keys) if fnmatchcase(key, squeezed(name))
        }

    def count_required(self, header: Sequence[object]) -> int:
        return len(self.match(header).keys() & set(self.spec.required))

    def positions(self, header: Sequence[object]) -> dict[str, int]:
        found = self.match(header)
        for ours, positions in found.items():
            if len(positions) > 1:
                raise UserError(f"{self.origin} has two columns named '{header[positions[0]]}'. Keep one for '{ours}'.")
        if missing := [ours for ours in (*self.spec.required, *self.spec.extra) if ours not in found]:
            raise self.lacking(missing, [str(name).strip() for name in header], {i for (i,) in found.values()})
        self.renamed = frozenset(
            ours for ours, (i,) in found.items() if squeezed(header[i]) == squeezed(self.theirs[ours])
        )
        chosen = {name: positions[0] for name, positions in found.items()}
        if self.slots:
            chosen |= self.wide_positions(header)
        self.headings = {ours: str(header[i]).strip() for ours, i in chosen.items() if not ours.startswith(SLOT)}
        if self.slots:
            self.headings[str(self.spec.wide)] = ",".join(str(header[i]) for i in self.slot_positions(header))
        others = {column_key(name): i for i, name in enumerate(header) if i not in chosen.values() and column_key(name)}
        return others | chosen if self.spec.describes else chosen

    def wide_positions(self, header: Sequence[object]) -> dict[str, int]:
        for _, name in self.slots:
            if not any(fnmatchcase(squeezed(column), squeezed(name)) for column in header):
                raise UserError(f"{self.origin} has no column '{name}', which --column names for '{self.spec.wide}'.")
        self.renamed |= {str(self.spec.wide)}
        return {SLOT.join(("", str(i), system)): i for i, system in self.slot_positions(header).items()}

    def lacking(self, missing: list[str], header: list[str], taken: set[int]) -> UserError:
        lacks = f"{self.origin} has no column {' or '.join(repr(self.theirs[ours]) for ours in missing)}."
        # A first line with digits in a cell of their own may be a person's row, which no message may quote.
        if not header or sum(bool(re.search(r"\d{3}|^\W*\d", name)) for name in header) > len(header) // 8:
            return UserError(f"{lacks} It may lack a header line. Add one, or give a --format.")
        free = [name for i, name in enumerate(header) if i not in taken]
        guessed = likely_columns({ours: self.theirs[ours] for ours in missing}, free, self.spec.wide)
        options = " ".join(f"--column {shlex.quote(f'{ours}={guessed.get(ours, YOURS)}')}" for ours in missing)
        cure = f"{'Perhaps you need' if guessed else 'Name yours with'} {options}."
        if format_ := likely_format_of_header(header):
            cure = f"It looks like a file for --format {format_}."
        return UserError(f"{lacks} Its columns are: {', '.join(name[:60] for name in header[:60])}. {cure}")

    def narrowed(self, table: Table) -> Table:
        """A row for each code of a wide row, or one row with none."""
        slots = [name for name in table.frame if name.startswith(SLOT)]
        if not slots:
            return table
        wide, rest = str(self.spec.wide), table.frame.drop(columns=slots)
        rest = rest if "system" in rest else rest.assign(system="")
        given = [~table[slot].str.lower().isin(MISSING) for slot in slots]
        parts = [
            rest.assign(**{wide: table[slot], "system": slot.rpartition(SLOT)[2] or rest["system"]})[is_given]
            for slot, is_given in zip(slots, given, strict=True)
        ]
        frame = pd.concat([*parts, rest.assign(**{wide: ""})[~np.any(given, axis=0)]]).sort_index(kind="stable")
        numeric = {wide if name in slots else name for name in table.stored_as_numbers}
        return replace(table, frame=frame, stored_as_numbers=frozenset(numeric))
