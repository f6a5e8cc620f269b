"""OMOP's CONCEPT and CONCEPT_ANCESTOR. They run to tens of millions of rows, so only what the data uses is kept."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from heedful.features.icd import ICD_SYSTEMS
from heedful.features.systems import INPUT_SYSTEMS, input_id
from heedful.tables.databases import Database
from heedful.tables.files import find_files
from heedful.tables.reader import Folder, read_chunks
from heedful.tables.table import Table, TableSpec
from heedful.tasks.diagnoses.columns import clinical_table

CONCEPT = clinical_table("concept", ("concept_id", "concept_name", "vocabulary_id", "concept_code"))
ANCESTORS = clinical_table(
    "concept_ancestor", ("ancestor_concept_id", "descendant_concept_id", "min_levels_of_separation")
)
NO_CONCEPT = ("", "0")


def read_omop_table(folder: Folder, spec: TableSpec) -> Iterator[Table]:
    """From a file of the table's name, from numbered files, or from a folder of parts. Nothing if there is none."""
    if isinstance(folder, Database):
        yield from read_chunks(table, spec) if (table := folder.find(spec.name)) else ()
        return
    places = [place for place in folder.iterdir() if place.name.lower() == spec.name] if folder.is_dir() else []
    files = find_files(folder, spec.name, f"{spec.name}[_-][0-9]*") if folder.is_dir() else []
    for file in files or [file for place in places if place.is_dir() for file in find_files(place, "*")]:
        yield from read_chunks(file, spec)


def read_or_empty(folder: Folder, spec: TableSpec) -> Table:
    chunks = list(read_omop_table(folder, spec))
    table = Table.joined(chunks) if chunks else Table(pd.DataFrame(), str(folder))
    return Table(table.frame.reindex(columns=list(spec.columns), fill_value="").astype(str), table.origin)


def descendants_of(folder: Folder, ids: Collection[str]) -> set[str]:
    """CONCEPT_ANCESTOR has a row for every descendant, however far below."""
    chunks = read_omop_table(folder, ANCESTORS)
    return {id_ for rows in chunks for id_ in rows["descendant_concept_id"][rows["ancestor_concept_id"].isin(ids)]}


def concept_rows(folder: Folder, ids: Collection[str]) -> pd.DataFrame:
    wanted = pd.Index(sorted(set(ids) - set(NO_CONCEPT)), dtype=str)
    found = [chunk.frame[wanted.get_indexer(chunk["concept_id"]) >= 0] for chunk in read_omop_table(folder, CONCEPT)]
    rows = pd.concat([pd.DataFrame(columns=list(CONCEPT.columns), dtype=str), *found])
    return rows.drop_duplicates("concept_id").set_index("concept_id")


def parents_above(folder: Folder, ids: Collection[str]) -> pd.DataFrame:
    """The child and parent of every step from these concepts up to the roots."""
    steps = [np.zeros((0, 2), dtype=np.int64)]
    for chunk in read_omop_table(folder, ANCESTORS):
        direct = chunk.where(chunk.numbers("min_levels_of_separation") == 1)
        columns = [direct.numbers(f"{end}_concept_id") for end in ("descendant", "ancestor")]
        steps.append(np.column_stack(columns).astype(np.int64))
    children, parents = np.concatenate(steps).T
    kept, frontier = np.zeros(len(children), dtype=bool), np.array([int(id_) for id_ in ids if id_.isdecimal()])
    while (new := np.isin(children, frontier) & ~kept).any():
        kept, frontier = kept | new, np.unique(parents[new])
    kept &= children != parents
    return pd.DataFrame({"child": children[kept], "parent": parents[kept]}).astype(str).drop_duplicates()


def concepts_table(rows: pd.DataFrame, edges: pd.DataFrame | None, names: pd.Series) -> pd.DataFrame:
    """Under the ids that codes will have. Each system gets its own copy of the graph above its codes."""
    used = rows.loc[~rows["system"].isin(["", *ICD_SYSTEMS]), ["system", "code", "concept"]].drop_duplicates()
    parts = [pd.DataFrame(columns=["child", "parent", "name"], dtype=str)]
    for system, own in used.groupby("system"):
        ids = [input_id(system, code) if system in INPUT_SYSTEMS else f"{system}:{code}" for code in own["code"]]
        parts.append(pd.DataFrame({"child": ids, "parent": "", "name": own["concept"].map(names).array}))
        frontier, left = own["concept"], edges
        while left is not None and (is_next := left["child"].isin(frontier)).any():
            step, left = left[is_next], left[~is_next]
            frontier = step["parent"].drop_duplicates()
            parts.append(f"{system}:" + step)
            parts.append(pd.DataFrame({"child": f"{system}:" + frontier, "name": frontier.map(names)}))
    return pd.concat(parts).fillna("").astype(str).drop_duplicates()
