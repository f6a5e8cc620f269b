"""What follows from the likeness of items' vectors: `similar_to` and `diversity`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from heedful.explain.cases import Outputs
from heedful.ragged import Floats, Ints, Ragged

CONTENDERS = 200


def likeness(given: Ragged, vectors: Tensor, columns: Tensor) -> Tensor:
    """The mean cosine of each row's given vectors with each column. `vectors` has one for each of `given.values`."""
    starts = torch.from_numpy(given.offsets[:-1]).to(vectors.device)
    means = F.embedding_bag(torch.arange(len(vectors), device=vectors.device), F.normalize(vectors), starts)
    return means @ columns / columns.square().sum(0).sqrt().clamp(min=1e-12)


def diversified(outputs: Outputs, diversity: Floats, k: Ints, vectors_of: Callable[[Ints], Tensor]) -> Outputs:
    """Each case's first k, once its leading contenders have been put in another order."""
    rows, order = outputs.targets.rows, np.arange(len(outputs.scores))
    for case in np.flatnonzero(diversity * (rows.lengths > 1)).tolist():
        own = order[rows.offsets[case] : rows.offsets[case + 1]][:CONTENDERS]
        vectors = F.normalize(vectors_of(rows.values[own])).cpu().numpy()
        chosen = own[by_marginal_relevance(outputs.scores[own], vectors, diversity[case], min(k[case], len(own)))]
        own[: len(chosen)] = chosen
    return Outputs(outputs.targets.with_rows(Ragged(rows.values[order], rows.offsets)), outputs.scores[order]).where(
        rows.places < k[rows.owners]
    )


def by_marginal_relevance(scores: Floats, vectors: Floats, diversity: float, count: int) -> list[int]:
    """Carbonell and Goldstein, SIGIR 1998. The scores are in order, and the best stays first."""
    relevance = (1 - diversity) * (scores - scores[-1]) / max(scores[0] - scores[-1], 1e-12)
    chosen, nearest = [0], np.full(len(scores), -1.0)
    while len(chosen) < count:
        relevance[chosen[-1]], nearest = -np.inf, np.maximum(nearest, vectors @ vectors[chosen[-1]])
        chosen.append(int((relevance - diversity * nearest).argmax()))
    return chosen
