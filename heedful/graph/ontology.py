"""Ontologies as networkx DAGs, with edges from child to parent."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from itertools import islice

import networkx as nx
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import IcdCatalogue, prefixes_of, split_node
from heedful.features.limits import MAX_ANCESTORS


class Ontology(ABC):
    graph: nx.DiGraph

    @abstractmethod
    def parents(self, code: str) -> list[str]:
        """The nodes that a code hangs under, even if the graph does not list the code."""

    @abstractmethod
    def name(self, node: str) -> str | None: ...

    def lineage(self, code: str) -> list[str]:
        """The code and then all its ancestors, nearest first."""
        parents = self.parents(code)
        lineage = [code, *parents]
        for layer in islice(nx.bfs_layers(self.graph, parents), 1, None):
            if len(lineage := lineage + sorted(layer)) > MAX_ANCESTORS:
                break
        if len(lineage) > MAX_ANCESTORS:
            raise UserError(
                f"{code} has over {MAX_ANCESTORS:,} ancestors. Are `child` and `parent` the right way round?"
            )
        return lineage


class IcdOntology(Ontology):
    """A code has two lines of parents: its ICD categories, block and chapter, and its CCS group."""

    def __init__(self, catalogue: IcdCatalogue) -> None:
        self.catalogue = catalogue
        table = catalogue.table
        # Leaves are most of the table, and `parents` finds them without the graph.
        parents = set(table["parent"].tolist())
        inner = table[table["id"].map(parents.__contains__).astype(bool) | (table["parent"] == "")]
        self.graph = graph_of(inner.rename(columns={"id": "child"}))

    def parents(self, code: str) -> list[str]:
        return [node for node in (self.catalogue.parent(code), self.catalogue.group(code)) if node]

    def lineage(self, code: str) -> list[str]:
        parent = self.catalogue.parent(code)
        if parent is None or parent in self.graph:
            return super().lineage(code)
        return [code, *self.lineage(parent)]

    def name(self, node: str) -> str | None:
        return self.catalogue.name(node)


class OwnOntology(Ontology):
    """A user's graph, from a table of `child`, `parent` and `name`. A root may have a row with no parent."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.graph = dag_of(table)
        self._names = {child: name for child, name in zip(table["child"], table["name"], strict=True) if name}
        self._icd_codes = sorted(filter(split_node, self.graph))

    def parents(self, code: str) -> list[str]:
        if code in self.graph:
            return sorted(self.graph.successors(code))
        if listed := next((prefix for prefix in prefixes_of(code) if prefix in self.graph), None):
            return [listed]
        shorter_forms = (self._shared_parents(form) for form in (code, *prefixes_of(code)) if split_node(form))
        return next(filter(None, shorter_forms), [])

    def _shared_parents(self, shortened: str) -> list[str]:
        """The lowest nodes above all the listed codes that a shortened code stands for."""
        below = self._icd_codes[bisect_left(self._icd_codes, shortened) : bisect_left(self._icd_codes, shortened + "~")]
        shared = set.intersection(*(nx.descendants(self.graph, code) for code in below)) if below else set()
        return sorted(node for node in shared if shared.isdisjoint(self.graph.predecessors(node)))

    def name(self, node: str) -> str | None:
        return self._names.get(node)


def graph_of(table: pd.DataFrame) -> nx.DiGraph:
    graph = nx.DiGraph()
    graph.add_nodes_from(table["child"].tolist())
    edges = table[table["parent"] != ""]
    graph.add_edges_from(zip(edges["child"].tolist(), edges["parent"].tolist(), strict=True))
    return graph


def dag_of(table: pd.DataFrame, origin: str = "The ontology") -> nx.DiGraph:
    graph = graph_of(table)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [child for child, _ in nx.find_cycle(graph)]
        shown = cycle if len(cycle) <= 20 else [*cycle[:20], "..."]
        raise UserError(f"{origin} has a cycle: {' -> '.join([*shown, cycle[0]])}. Remove one of those rows.")
    return graph
