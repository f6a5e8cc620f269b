"""Joins a user's `ontology` table to the ids of their codes."""

import networkx as nx
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import ICD_SYSTEMS, prefixes_of
from heedful.features.vocabulary import Vocabulary
from heedful.graph.ontology import OwnOntology, dag_of
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.diagnoses.codebook import Codebook


def read_own_ontology(table: Table, codebook: Codebook, codes: Vocabulary, summary: Summary) -> OwnOntology:
    table = summary.drop_incomplete(table, "ontology", "child")
    frame = table.frame.reindex(columns=["child", "parent", "name"], fill_value="")
    graph = dag_of(frame, table.origin)
    ids: dict[str, str] = {"": ""}
    for node in nx.topological_sort(graph):
        children = [ids[child] for child in graph.predecessors(node)]
        ids[node] = id_of(node, children, codebook, codes, table.origin)
    edges = pd.DataFrame({"child": frame["child"].map(ids), "parent": frame["parent"].map(ids), "name": frame["name"]})
    edges["parent"] = edges["parent"].mask(edges["parent"] == edges["child"], "")
    ontology = OwnOntology(edges.drop_duplicates().sort_values(["child", "parent", "name"], ignore_index=True))
    covered = sum(code in ontology.graph or bool(ontology.parents(code)) for code in codes)
    if not covered:
        raise UserError(f"{table.origin} holds none of the visits' codes. Write them in its `child` column.")
    summary.notes.append(f"Your ontology replaces the built-in one, and places {covered:,} of {len(codes):,} codes.")
    return ontology


def read_concepts(table: Table, codes: Vocabulary) -> OwnOntology:
    """A format's names and graph, less the names of codes that the data lacks."""
    frame = table.frame
    in_use = frame["child"].isin([*codes, *frame["parent"].unique()]) | (frame["parent"] != "")
    return OwnOntology(frame[in_use].drop_duplicates().sort_values(["child", "parent", "name"], ignore_index=True))


def id_of(node: str, children: list[str], codebook: Codebook, codes: Vocabulary, origin: str) -> str:
    """A group that is merely numbered like a code, such as `1.1`, keeps its own name."""
    readings = codebook.readings(node, None)
    carries_system = codebook.split_prefix(node)[0] is not None
    if not carries_system:
        readings = {system: code for system, code in readings.items() if system in codebook.systems}
    if children and not carries_system:
        above_children = {prefix for child in children for prefix in prefixes_of(child)}
        readings = {
            system: code
            for system, code in readings.items()
            if code in above_children or (system not in ICD_SYSTEMS and code in codes)
        }
    in_data = [code for code in readings.values() if code in codes]
    if len(in_data) > 1:
        raise UserError(f"{origin}: {node} could be {' or '.join(in_data)}. Write it with its system, like those.")
    return next(iter(in_data or readings.values()), node)
