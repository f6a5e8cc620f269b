"""HCUP's multi-level CCS file for ICD-9-CM, as it is published, read as an `ontology` table."""

from pathlib import Path

import pandas as pd

from heedful.tables.columns import Renames
from heedful.tables.files import opened_text, plain_name
from heedful.tables.reader import Readable, read_table
from heedful.tables.table import Table, TableSpec
from heedful.tasks.diagnoses.columns import clinical_table

FILE_NAME = "ccs_multi_dx_tool*"
CODE = "icd_9_cm_code"
LEVELS = tuple(f"ccs_lvl_{level}" for level in range(1, 5))
MULTI_LEVEL = clinical_table("ontology", (CODE, *LEVELS, *(f"{level}_label" for level in LEVELS)))


def read_ontology(source: Readable, spec: TableSpec, renames: Renames) -> Table:
    """HCUP's file, which its header gives away, or else a table of children and parents."""
    header = " ".join(map(str, source.columns)) if isinstance(source, pd.DataFrame) else ""
    if isinstance(source, Path) and plain_name(source).suffix in (".csv", ".txt", ".tsv"):
        with opened_text(source) as text:
            header = text.read(2000)
    return read_multi_level(source) if "CCS LVL 4" in header.upper() else read_table(source, spec, renames)


def read_multi_level(source: Readable) -> Table:
    table = read_table(source, MULTI_LEVEL)
    cells = table.frame.apply(lambda column: column.str.strip("'\" "))
    edges, above = [], pd.Series("", index=cells.index)
    for level in LEVELS:
        nodes, is_given = "CCS-LEVEL:" + cells[level], cells[level] != ""
        names = cells[f"{level}_label"].str.replace(r"\s*\[[\d.\s]+\]$", "", regex=True)
        edges.append(pd.DataFrame({"child": nodes, "parent": above, "name": names})[is_given].drop_duplicates())
        above = nodes.where(is_given, above)
    edges.append(pd.DataFrame({"child": "ICD9:" + cells[CODE], "parent": above, "name": ""})[cells[CODE] != ""])
    return Table(pd.concat(edges), table.origin)
