"""Tables with a column for each code."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.tables.table import MISSING, Table, TableSpec

MIN_CELLS, CELLS_EXAMINED = 10, 2_000
ALIKE = 0.5
EMPTY_SLOTS = (".", "-", "-1", "none")


class Slot(NamedTuple):
    heading: str
    system: str
    pattern: str  # which chose the column


def narrowed(table: Table, spec: TableSpec, slots: Mapping[str, Slot]) -> Table:
    """A row for each code of a wide row, or one row with none."""
    wide = str(spec.wide)
    given = {name: ~table[name].str.lower().isin([*MISSING, *EMPTY_SLOTS]) for name in slots}
    for pattern in {slot.pattern for slot in slots.values() if "*" in slot.pattern}:
        matched = {slot.heading: table[name][given[name]] for name, slot in slots.items() if slot.pattern == pattern}
        check_alike(matched, pattern, wide, spec.glossary[wide].is_listed, table.origin)
    rest = table.frame.drop(columns=list(slots))
    rest = rest if "system" in rest else rest.assign(system="")
    parts = [
        rest.assign(**{wide: table[name], "system": slot.system or rest["system"]})[given[name]]
        for name, slot in slots.items()
    ]
    uncoded = rest.assign(**{wide: ""})[~np.any(list(given.values()), axis=0)]
    numeric = {wide if name in slots else name for name in table.stored_as_numbers}
    frame = pd.concat([*parts, uncoded]).sort_index(kind="stable")
    return replace(table, frame=frame, stored_as_numbers=frozenset(numeric))


def check_alike(
    columns: Mapping[str, pd.Series], pattern: str, wide: str, is_listed: Callable[[str], bool], origin: str
) -> None:
    """`DX*` also matches DXCCS1, DX_DATE and DXPOA1. A column with few cells is judged with its namesakes."""
    columns = {heading: cells[cells.str.strip("0") != ""] for heading, cells in columns.items()}
    namesakes = defaultdict(list)
    for heading, cells in columns.items():
        namesakes[stem_of(heading)].append(cells[:CELLS_EXAMINED])
    samples = {
        heading: cells[:CELLS_EXAMINED] if len(cells) >= MIN_CELLS else pd.concat(namesakes[stem_of(heading)])
        for heading, cells in columns.items()
    }
    shapes = {heading: shapes_of(cells) for heading, cells in samples.items() if len(cells) >= MIN_CELLS}
    if not shapes:
        return
    plainest = min(shapes, key=lambda heading: len(stem_of(heading)))
    unlike = [heading for heading, own in shapes.items() if not is_alike(own, shapes[plainest])]
    listed = [
        heading for heading in shapes if unlike and share_listed(samples[heading], is_listed, whole=True) >= ALIKE
    ]
    if listed:  # which may differ in shape, as ICD-9's and ICD-10's do
        unlike = [heading for heading, own in shapes.items() if not any(is_alike(own, shapes[i]) for i in listed)]
        stems = set(map(stem_of, listed))
        unlike = [
            h for h in unlike if stem_of(h) not in stems or share_listed(samples[h], is_listed, whole=False) < ALIKE
        ]
    if unlike:
        option = shlex.quote(f"{wide}={','.join(heading for heading in columns if heading not in unlike)}")
        raise UserError(
            f"{origin}: {pattern} also matches {', '.join(unlike)}, whose values are unlike the other columns' codes. "
            f"Name the columns that hold codes, as in --column {option}."
        )


def stem_of(heading: str) -> str:
    return re.sub(r"\d+", "", heading)


def shapes_of(cells: pd.Series) -> pd.Series:
    """The share of cells of each length and kind. Codes of four or more characters count as equally long."""
    plain = cells.str.replace(r"[.,]", "", regex=True).str.replace(r"\d", "9", regex=True)
    shapes = plain.str.replace(r"^([A-Za-z9]9{3})[A-Za-z9]{1,3}$", r"\1", regex=True)
    return shapes.str.replace("[A-Za-z]", "A", regex=True).str[:8].value_counts(normalize=True)


def is_alike(first: pd.Series, second: pd.Series) -> bool:
    return bool(np.minimum(first, second.reindex(first.index, fill_value=0)).sum() >= ALIKE)


def share_listed(cells: pd.Series, is_listed: Callable[[str], bool], whole: bool) -> float:
    """`whole` leaves out three digits, which alone prove nothing, as a vocabulary may list nearly all such numbers."""
    shares = cells.value_counts(normalize=True)
    return float(
        shares[[not (whole and re.fullmatch(r"\d{1,3}", code)) and is_listed(code) for code in shares.index]].sum()
    )
