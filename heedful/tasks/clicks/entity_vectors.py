"""A vector and a context vector for each entity of a knowledge graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from heedful.bundle import Contents
from heedful.features.limits import MAX_WIDTH
from heedful.features.vocabulary import Vocabulary
from heedful.graph.knowledge import KnowledgeGraph, context_of
from heedful.progress import say
from heedful.ragged import Floats, Ints, Ragged, grown
from heedful.tables.dataset import Dataset


class GraphSettings(BaseModel):
    entities: bool
    context: bool
    graph_model: Literal["transe", "transh", "transr", "transd"] = Field(
        "transe", description="The model that embeds the knowledge graph."
    )
    graph_width: int = Field(64, ge=1, le=MAX_WIDTH, description="Size of entity embeddings.")
    graph_epochs: int = Field(30, ge=1, description="Passes over the triples.")


@dataclass(frozen=True)
class EntityVectors:
    entities: Floats
    context: Floats
    figures: dict[str, float]
    embedded: Floats | None = None  # what contexts are means of, where the entities' own vectors came with the data

    @classmethod
    def learn(
        cls, graph: KnowledgeGraph, given: Floats | None, settings: GraphSettings, rng: np.random.Generator
    ) -> EntityVectors:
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
        entities = (
            vectors if given is None else np.where(given.any(1, keepdims=True), given, rng.normal(size=given.shape))
        )
        context = standardised(context_of(graph.neighbours(), vectors))
        return cls(standardised(entities), context, figures, None if given is None else standardised(vectors))

    def with_placed(self, neighbours: Ragged, relinked: Ints) -> EntityVectors:
        """A new entity has no vector of its own, like one that training hides. Its context is made as others' were."""
        entities, context = grown(self.entities, len(neighbours)), grown(self.context, len(neighbours))
        embedded = entities if self.embedded is None else grown(self.embedded, len(neighbours))
        if embedded.shape == context.shape:  # not so for a bundle from before format 4 whose vectors came with the data
            context[relinked] = standardised(context_of(neighbours.take(relinked), embedded.astype(np.float32)))
        return replace(self, entities=entities, context=context)

    def save(self, contents: Contents) -> None:
        contents.encoders.arrays |= {"entities": self.entities, "context": self.context}
        if self.embedded is not None:
            contents.encoders.arrays["embedded_entities"] = self.embedded

    @classmethod
    def load(cls, contents: Contents) -> EntityVectors:
        arrays = contents.encoders.arrays
        return cls(arrays["entities"], arrays["context"], {}, arrays.get("embedded_entities"))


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
