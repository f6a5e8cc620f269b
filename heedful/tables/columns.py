"""Finding our columns among a user's, whatever their case and spacing."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from heedful.errors import LacksColumns, UserError
from heedful.tables.guesses import (
    RECBOLE_TYPE,
    aliases_in,
    likely_columns,
    likely_format_of_header,
    likely_optional_columns,
)
from heedful.tables.table import Table, TableSpec
from heedful.tables.wide import Slot

Renames = Mapping[str, str]  # our column -> the user's, or nothing if they have none
YOURS = "YOURS"


def column_key(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", re.sub(RECBOLE_TYPE, "", str(name).strip().strip("'\"\ufeff").strip()).casefold())


def squeezed(name: object) -> str:
    """`PatientID` is `patient_id`."""
    return re.sub(r"[_.]", "", column_key(name))


def column_options(names: Iterable[tuple[str, str]]) -> str:
    return " ".join(f"--column {shlex.quote(f'{ours}={theirs}')}" for ours, theirs in names)


class ColumnFinder:
    def __init__(self, spec: TableSpec, renames: Renames, origin: str) -> None:
        self.spec, self.origin = spec, origin
        self.renamed: frozenset[str] = frozenset()
        self.headings: dict[str, str] = {}
        self.notes: dict[str, str] = {}  # by our column
        self.slots: dict[str, Slot] = {}  # a wide column's parts, by their names in a chunk
        self.repeats: dict[str, str] = {}  # our column, for each further one of its name, by that one's name in a chunk
        self.theirs = {ours: renames.get(f"{spec.name}.{ours}", renames.get(ours, ours)) for ours in spec.columns}
        self.patterns: list[tuple[str, str]] = []  # a system, if any, and a pattern for columns
        if spec.wide and re.search(r"[,*]", self.theirs[spec.wide]):
            parts = (part.strip().rpartition(":") for part in self.theirs[spec.wide].split(",") if part.strip())
            self.patterns = [(system, name) for system, _, name in parts]
        # A rename without a table's name is meant for the tables that have that column; the others keep ours.
        taken = {column_key(name) for name in self.theirs.values()}
        self.names = {ours: [name, *([] if ours in taken else [ours])] for ours, name in self.theirs.items() if name}

    def match(self, header: Sequence[object]) -> dict[str, list[int]]:
        """A name as it is spelt wins over one that matches only without its separators, and that over an alias."""
        spellings = [(spell, [spell(name) for name in header]) for spell in (column_key, squeezed)]
        found = {}
        for ours, names in self.names.items():
            places = (
                [i for i, key in enumerate(keys) if key == spell(name)] for name in names for spell, keys in spellings
            )
            found[ours] = next(filter(None, places), [])
        if self.patterns:
            found[str(self.spec.wide)] = [*self.slots_in(header)][:1]
        taken = {i for places in found.values() for i in places}
        for ours in (*self.spec.required, *self.spec.decisive):
            if self.theirs[ours] == ours and not found[ours]:
                aliases = [i for i in aliases_in(header, self.spec.glossary[ours]) if i not in taken]
                found[ours] = aliases if len(aliases) == 1 else []
        return {ours: positions for ours, positions in found.items() if positions}

    def slots_in(self, header: Sequence[object]) -> dict[int, Slot]:
        return {
            i: Slot(str(heading).strip(), system, pattern)
            for system, pattern in self.patterns
            for i, heading in enumerate(header)
            if fnmatchcase(squeezed(heading), squeezed(pattern))
        }

    def count_required(self, header: Sequence[object]) -> int:
        return len(self.match(header).keys() & set(self.spec.required))

    def positions(self, header: Sequence[object]) -> dict[str, int]:
        found, headings = self.match(header), [str(name).strip() for name in header]
        chosen, slots = {ours: i for ours, (i, *_) in found.items()}, self.slots_in(header)
        repeats = {f"\1{ours} {n}": (ours, i) for ours, places in found.items() for n, i in enumerate(places[1:])}
        self.repeats = {key: ours for key, (ours, _) in repeats.items()}
        again = {key: i for key, (_, i) in repeats.items()}
        taken = {*chosen.values(), *slots, *again.values()}
        free = {i: name for i, name in enumerate(headings) if i not in taken and column_key(name)}
        if missing := [ours for ours in (*self.spec.required, *self.spec.extra) if ours not in found]:
            raise self.lacking(missing, headings, found, list(free.values()))
        self.check_optional(found, list(free.values()))
        self.headings = {ours: headings[i] for ours, i in chosen.items()}
        self.renamed = frozenset(
            ours
            for ours, theirs in self.theirs.items()
            if not theirs or squeezed(self.headings.get(ours, "")) == squeezed(theirs)
        )
        for ours, heading in self.headings.items():
            if self.theirs[ours] == ours and ours not in self.renamed:
                self.notes[ours] = (
                    f"The column {heading} was read as {ours}, as with {column_options([(ours, heading)])}."
                )
        chosen |= again
        if self.patterns:
            chosen |= self.wide_positions(slots)
        if self.spec.describes:
            return {column_key(name): i for i, name in free.items()} | chosen
        others = {name: i for i, name in free.items() if name not in self.spec.columns}
        return others | chosen if self.spec.keeps_others else chosen

    def without_repeats(self, chunk: Table) -> Table:
        """A join often gives a column twice, which is harmless if the two agree."""
        for key, ours in self.repeats.items():
            if key in chunk.frame and (differs := chunk[key] != chunk[ours]).any():
                raise UserError(
                    f"{self.origin} has two columns named '{self.headings[ours]}', which differ in row "
                    f"{chunk.first_row(differs)}. Keep one for '{ours}'."
                )
        return (
            replace(chunk, frame=chunk.frame.drop(columns=list(self.repeats), errors="ignore"))
            if self.repeats
            else chunk
        )

    def wide_positions(self, slots: dict[int, Slot]) -> dict[str, int]:
        wide = str(self.spec.wide)
        for _, pattern in self.patterns:
            if not any(fnmatchcase(squeezed(slot.heading), squeezed(pattern)) for slot in slots.values()):
                raise UserError(f"{self.origin} has no column '{pattern}', which --column names for '{wide}'.")
        self.renamed |= {wide}
        self.headings[wide] = ",".join(slot.heading for slot in slots.values())
        self.slots = {f"\0{i}": slot for i, slot in slots.items()}
        return dict(zip(self.slots, slots, strict=True))

    def absent(self, found: Iterable[str]) -> list[str]:
        """The optional columns that were not found, and of which the user said nothing."""
        return [ours for ours in self.spec.optional if ours not in found and self.theirs[ours] == ours]

    def likely_optional(self, found: Iterable[str], free: list[str]) -> dict[str, str]:
        return likely_optional_columns(self.absent(found), free, self.spec)

    def overlooked(self, ours: str, theirs: str) -> UserError:
        return UserError(
            f"{self.origin} has no column '{ours}', but has '{theirs}'. If that is it, give "
            f"{column_options([(ours, theirs)])}. If the table has none, "
            f"say so with --column {ours}= and nothing after it."
        )

    def check_optional(self, found: Iterable[str], free: list[str]) -> None:
        for ours, theirs in self.likely_optional(found, free).items():
            if ours in self.spec.decisive:
                raise self.overlooked(ours, theirs)
            cure = f"If that is it, give {column_options([(ours, theirs)])}"
            self.notes[ours] = f"The {self.spec.name} table has no {ours}, and its column {theirs} is not read. {cure}."

    def lacking(self, missing: list[str], header: list[str], found: Iterable[str], free: list[str]) -> UserError:
        lacks = f"{self.origin} has no column {' or '.join(repr(self.theirs[ours] or ours) for ours in missing)}."
        # A first line with digits in a cell of their own may be a person's row, which no message may quote.
        n_numbers = sum(bool(re.search(r"\d{3}|^\W*\d", name)) for name in header)
        if not header or (not found and n_numbers > len(header) // 8):
            return LacksColumns(f"{lacks} It may lack a header line. Add one, or give a --format.")
        guessed = likely_columns({ours: self.theirs[ours] for ours in missing}, free, self.spec)
        optional = self.likely_optional(found, [name for name in free if name not in guessed.values()])
        named = {ours: guessed.get(ours, YOURS) for ours in missing}
        named |= {ours: theirs for ours, theirs in optional.items() if ours in self.spec.decisive}
        named |= {
            ours: header[i]
            for ours, (i, *_) in self.match(header).items()
            if aliases_in([header[i]], self.spec.glossary[ours])
        }
        cure = f"{'Perhaps you need' if guessed else 'Name yours with'} {column_options(named.items())}."
        if format_ := likely_format_of_header(header, self.spec.glossary):
            cure = f"It looks like a file for --format {format_}."
        elif set(missing) <= set(self.spec.extra):
            cure += f" {self.spec.if_extra_is_absent}".rstrip()
        return LacksColumns(f"{lacks} Its columns are: {', '.join(name[:60] for name in header[:60])}. {cure}")
