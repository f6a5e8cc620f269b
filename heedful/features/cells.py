"""What is done to the cells of every table, whatever kind of file they came from."""

from dataclasses import replace

import pandas as pd

from heedful.features.limits import MAX_CELL, MAX_ID
from heedful.features.table import MISSING, Table, without_empty_rows

# In these columns NULL or NA can only mean that there is no value. Elsewhere it may be an id, a code or a title.
NEVER_WORDS = frozenset(
    {"time", "rating", "clicked", "value", "visit_id", "impression_id", "hadm_id", "visit_occurrence_id", "system"}
    | {"parent", "vector", "image", "admitted", "discharged", "start", "end", "died", "deathtime", "dod"}
)
WORDS_FOR_MISSING = [spelling for word in MISSING for spelling in {word, word.upper(), word.title()}] + ["NaN", "NaT"]
# MIMIC, OMOP and MEDS define these as integers, which pandas saves as 123.0 once one is missing.
INTEGERS = ("icd_version", "hadm_id", "subject_id", "person_id", "visit_occurrence_id", "concept_id")
ROUNDED = r"\d(?:[.,]\d+)?[eE]\+\d\d"


def cleaned(table: Table) -> Table:
    frame = pd.DataFrame({name: cleaned_column(table, name) for name in table.frame}, index=table.frame.index)
    return replace(table, frame=without_empty_rows(frame))


def cleaned_column(table: Table, name: str) -> pd.Series:
    cells, is_id = table[name], name.endswith("_id") or name == "code"
    lengths, limit = cells.str.len(), MAX_ID if is_id else MAX_CELL
    table.refuse(lengths > limit, name, f"has more than {limit:,} characters. Is a quote left open above it?")
    if (guarded := cells.str.startswith('="')).any():  # how exports keep a spreadsheet from dropping zeros
        cells = cells.mask(guarded, cells.str.replace(r'^="([^"]*)"$', r"\1", regex=True))
    if is_id and cells.str.contains("+", regex=False).any():
        problem = "is like 1.23E+11, so its last digits are lost. Export it again as text."
        table.refuse(cells.str.fullmatch(ROUNDED), name, problem)
    if name.endswith(INTEGERS):
        cells = cells.str.removesuffix(".0")
    is_missing = cells.isin(WORDS_FOR_MISSING) if name in NEVER_WORDS else cells == "\\N"
    return cells.mask(is_missing, "") if is_missing.any() else cells
