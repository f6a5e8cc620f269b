"""From the `triples` table to a vector and a context vector for each entity."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.graph.knowledge import KnowledgeGraph, context_of
from heedful.progress import say
from heedful.ragged import Floats, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table
from heedful.tasks.clicks.catalogue import Articles
from heedful.tasks.clicks.settings import DknSettings
from heedful.tasks.clicks.titles import Linker

TRIPLE_COLUMNS = ["head", "relation", "tail"]


def read_graph(dataset: Dataset, articles: Articles, hops: int) -> tuple[KnowledgeGraph, list[tuple[str, str]]]:
    """The graph around the articles' entities, and its (entity, name) labels."""
    summary, mentioned = dataset.summary, set(articles.mentions["entity_id"].tolist())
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
    summary.count("entities", len(graph.entities))
    summary.count("entities in triples", len(sorted_set(graph.triples[:, ::2])))
    summary.count("triples", len(graph.triples))
    summary.leave_out("triples that are repeated or far from every mentioned entity", len(triples) - len(graph.triples))
    return graph, labels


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


@dataclass(frozen=True)
class Knowledge:
    entities: Floats
    context: Floats
    neighbours: Ragged
    figures: dict[str, float]

    @classmethod
    def learn(
        cls, graph: KnowledgeGraph, given: Floats | None, settings: DknSettings, rng: np.random.Generator
    ) -> Knowledge:
        """An entity with no triple keeps a random vector, which still tells it from others, and has no context."""
        vectors: Floats = rng.normal(size=(len(graph.entities), settings.graph_width))
        figures: dict[str, float] = {}
        if len(graph.triples) and (settings.context or (settings.entities and given is None)):
            # Importing torch-geometric takes seconds, and serving does not need it.
            from heedful.graph.embedding import embed_graph

            say(f"Embedding the graph with {settings.graph_model}.")
            vectors, figures = embed_graph(
                graph, settings.graph_model, settings.graph_width, settings.graph_epochs, rng
            )
            if figures:
                say("Filtered link prediction: " + ", ".join(f"{name} {value:.3f}" for name, value in figures.items()))
        neighbours = graph.neighbours()
        entities = (
            vectors if given is None else np.where(given.any(1, keepdims=True), given, rng.normal(size=given.shape))
        )
        return cls(standardised(entities), standardised(context_of(neighbours, vectors)), neighbours, figures)

    def tensors(self) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.tensor(self.entities), torch.tensor(self.context)

    def save(self, contents: Contents) -> None:
        contents.arrays |= {"entities": self.entities, "context": self.context}
        contents.put_ragged("neighbours", self.neighbours)

    @classmethod
    def load(cls, contents: Contents) -> Knowledge:
        return cls(contents.arrays["entities"], contents.arrays["context"], contents.ragged("neighbours"), {})


def standardised(vectors: Floats) -> Floats:
    """Each vector with a mean square of 1, or left at zero, in half precision."""
    sizes = np.sqrt(np.square(vectors).mean(1, keepdims=True))
    return (vectors / np.maximum(sizes, 1e-12)).astype(np.float16)


def given_vectors(dataset: Dataset, entities: Vocabulary) -> Floats | None:
    """Vectors that came with the data, and zeros for the entities that have none."""
    if not (table := dataset.tables.get("entity_vectors")):
        return None
    rows = table.vectors("vector")
    vectors = np.zeros((len(entities), rows.shape[1]), dtype=np.float32)
    vectors[entities.rows(table["entity_id"])] = rows
    dataset.summary.notes.append(f"The entity channel uses the {len(rows):,} vectors that came with the data.")
    return vectors
