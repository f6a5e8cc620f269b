"""The knowledge graph around a catalogue's entities."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.graph.knowledge import KnowledgeGraph
from heedful.ragged import Ints, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table
from heedful.tasks.clicks.catalogue import Articles
from heedful.tasks.clicks.titles import Linker

TRIPLE_COLUMNS = ["head", "relation", "tail"]


def read_graph(
    dataset: Dataset, articles: Articles, hops: int, known: Iterable[str] = ()
) -> tuple[KnowledgeGraph, list[tuple[str, str]]]:
    """The graph around the articles' entities and any that are `known`, and its (entity, name) labels."""
    summary, mentioned = dataset.summary, {*articles.mentions["entity_id"].tolist(), *known}
    triples, labels = pd.DataFrame(columns=TRIPLE_COLUMNS, dtype=str), []
    if table := dataset.tables.get("triples"):
        table = with_ids_like(mentioned, table)
        if "name" in table.frame:
            named = table.frame[table["name"] != ""]
            labels = sorted(zip(named["head"].tolist(), named["name"].tolist(), strict=True))
            table = table.where(table["name"] == "")
        triples = summary.drop_incomplete(table, "triples", *TRIPLE_COLUMNS).frame
    if "entity_vectors" in dataset.tables:
        mentioned |= set(dataset.tables["entity_vectors"]["entity_id"].tolist())
    graph = KnowledgeGraph.around(mentioned | labelled_in_titles(labels, articles), triples, hops)
    if table and not len(graph.triples):
        raise UserError(
            f"{table.origin} holds none of the articles' entities. Its `head` and `tail` must use the ids in the "
            "`entity_id` column of a mentions table."
        )
    summary.count("triples", len(graph.triples))
    summary.leave_out("triples that are repeated or far from every mentioned entity", len(triples) - len(graph.triples))
    return graph, labels


def with_links(neighbours: Ragged, n_embedded: int, graph: KnowledgeGraph, entities: Vocabulary) -> tuple[Ragged, Ints]:
    """Also the entities that gained a neighbour. One that training embedded with neighbours keeps just those."""
    known, added, rows = neighbours.resized(len(entities)), graph.neighbours(), entities.rows(graph.entities)
    owners, others = rows[added.owners], rows[added.values]
    is_new = ((owners >= n_embedded) | (known.lengths[owners] == 0)) & ~known.holds(owners, others)
    pairs = np.append(known.owners, owners[is_new]), np.append(known.values, others[is_new])
    return Ragged.from_pairs(*pairs, len(entities)), sorted_set(owners[is_new])


def with_ids_like(mentioned: set[str], table: Table) -> Table:
    """Mentions often say Q42 where a graph says http://www.wikidata.org/entity/Q42."""
    if any("://" in entity for entity in mentioned) or not mentioned:
        return table
    short = {column: table[column].str.replace(r"^\w+://.*[/#](.+)$", r"\1", regex=True) for column in ("head", "tail")}
    return Table(table.frame.assign(**short), table.origin)


def labelled_in_titles(labels: list[tuple[str, str]], articles: Articles) -> set[str]:
    linker = Linker({tuple(words_of(name)): row for row, (_, name) in reversed(list(enumerate(labels)))})
    bare = articles.titles.drop(articles.mentions["item_id"].unique())
    return (
        {labels[row][0] for title in bare.tolist() for row in linker.link(words_of(title)).entities}
        if labels
        else set()
    )
