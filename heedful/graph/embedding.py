"""Training a translation model on a knowledge graph, and measuring it by filtered link prediction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from heedful.graph.knowledge import KnowledgeGraph
from heedful.graph.translations import TRANSLATIONS, Translation
from heedful.progress import progress
from heedful.ragged import Floats, Ints

BATCH_SIZE = 2_048
MIN_STEPS = 600
MAX_HELD_OUT = 300
HELD_OUT_SHARE = 0.05
FINAL_SHARE = 0.1


class Embedding(NamedTuple):
    vectors: Floats
    figures: dict[str, float]


def embed_graph(graph: KnowledgeGraph, kind: str, width: int, epochs: int, rng: np.random.Generator) -> Embedding:
    """A few triples are held out to be predicted, and join the others for the last tenth of the steps."""
    model = TRANSLATIONS[kind](len(graph.entities), len(graph.relations), width)
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.1)
    triples = rng.permutation(graph.triples)
    n_held_out = min(MAX_HELD_OUT, int(len(triples) * HELD_OUT_SHARE))
    steps = max(MIN_STEPS, epochs * len(triples) // BATCH_SIZE)

    def train(part: Ints, share: float) -> None:
        for _ in progress(range(round(share * steps)), "Embedding the graph"):
            batch = torch.from_numpy(part[rng.integers(len(part), size=min(BATCH_SIZE, len(part)))])
            optimizer.zero_grad()
            model.loss(*batch.T).backward()
            with torch.sparse.check_sparse_tensor_invariants(False):
                optimizer.step()

    train(triples[n_held_out:], 1 - FINAL_SHARE)
    ranks = filtered_ranks(model, triples[:n_held_out], graph.triples)
    train(triples, FINAL_SHARE)
    figures = {"link_mrr": 1 / ranks, "link_hits_at_1": ranks <= 1, "link_hits_at_10": ranks <= 10}
    vectors = model.entities(torch.arange(len(graph.entities))).detach().numpy()
    return Embedding(vectors, {name: float(values.mean()) for name, values in figures.items() if len(values)})


@torch.no_grad()
def filtered_ranks(model: Translation, queries: Ints, known: Ints) -> Floats:
    """Each query's tail among all entities, and then its head, leaving out the other known answers. Ties share."""
    ranks = []
    for relation in np.unique(queries[:, 1]):
        index, facts = torch.tensor([relation]), known[known[:, 1] == relation]
        points, step = model.project(torch.arange(model.num_nodes), index), model.rel_emb(index)[0]
        squares = points.square().sum(-1)
        for query in queries[queries[:, 1] == relation]:
            for given, asked, sign in ((0, 2, 1), (2, 0, -1)):
                distances = (squares - 2 * points @ (points[query[given]] + sign * step)).numpy()
                answer = distances[query[asked]]
                distances[facts[facts[:, given] == query[given], asked]] = np.inf
                ranks.append(1 + (distances < answer).sum() + (distances == answer).sum() / 2)
    return np.array(ranks)
