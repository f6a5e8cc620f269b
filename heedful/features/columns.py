"""Finding our columns among a user's, whatever their case and spacing."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from heedful.errors import UserError
from heedful.features.table import TableSpec

Renames = Mapping[str, str]  # our column -> the user's


def column_key(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().strip("'\"\ufeff").strip().casefold())


class ColumnFinder:
    def __init__(self, spec: TableSpec, renames: Renames, origin: str) -> None:
        self.spec, self.origin = spec, origin
        self.renamed: frozenset[str] = frozenset()
        self.theirs = {ours: renames.get(f"{spec.name}.{ours}", renames.get(ours, ours)) for ours in spec.columns}
        # A rename without a table's name is meant for the tables that have that column; the others keep ours.
        taken = {column_key(name) for name in self.theirs.values()}
        self.keys = {ours: [column_key(name), *([] if ours in taken else [ours])] for ours, name in self.theirs.items()}

    def match(self, header: Sequence[object]) -> dict[str, list[int]]:
        keys = [column_key(name) for name in header]
        found = {ours: next((key for key in wanted if key in keys), None) for ours, wanted in self.keys.items()}
        return {ours: [i for i, key in enumerate(keys) if key == name] for ours, name in found.items() if name}

    def count_required(self, header: Sequence[object]) -> int:
        return len(self.match(header).keys() & set(self.spec.required))

    def positions(self, header: Sequence[object]) -> dict[str, int]:
        found = self.match(header)
        for ours, positions in found.items():
            if len(positions) > 1:
                raise UserError(f"{self.origin} has two columns named '{header[positions[0]]}'. Keep one for '{ours}'.")
        if missing := [ours for ours in self.spec.required if ours not in found]:
            # A first line with digits in a cell of their own may be a person's row, which no message may quote.
            is_header = header and not any(re.search(r"\d{3}|^\W*\d", str(name)) for name in header)
            seen = f"Its columns are: {', '.join(map(str, header[:40]))}" if is_header else "It may lack a header line"
            raise UserError(
                f"{self.origin} has no column {' or '.join(repr(self.theirs[ours]) for ours in missing)}. {seen}. "
                f"Name yours with --column {missing[0]}=YOURS, or give a --format."
            )
        self.renamed = frozenset(ours for ours, (i,) in found.items() if column_key(header[i]) == self.keys[ours][0])
        chosen = {name: positions[0] for name, positions in found.items()}
        others = {column_key(name): i for i, name in enumerate(header) if i not in chosen.values() and column_key(name)}
        return others | chosen if self.spec.describes else chosen
