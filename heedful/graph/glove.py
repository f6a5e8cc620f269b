"""GloVe (Pennington et al., EMNLP 2014) on co-occurrence within visits: the start of GRAM+."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from heedful.progress import progress

X_MAX = 100
ALPHA = 0.75
PAIRS_A_STEP = 4096
MAX_STEPS, MIN_STEPS, PASSES = 400, 50, 25


def co_occurrence(counts: sparse.csr_array) -> sparse.coo_array:
    """From visits x nodes counts, the sum over visits of count(i) count(j), for each pair i < j."""
    return sparse.triu(counts.T @ counts, k=1, format="coo")


def glove(counts: sparse.csr_array, width: int, rng: np.random.Generator) -> Tensor:
    """Minimises sum f(M_ij) (e_i'e_j + b_i + b_j - log M_ij)^2. Pairs are drawn in proportion to f, not weighted."""
    pairs = co_occurrence(counts)
    vectors, biases = nn.Embedding(counts.shape[1], width), nn.Embedding(counts.shape[1], 1)
    nn.init.normal_(vectors.weight, std=0.01)
    nn.init.zeros_(biases.weight)
    optimizer = torch.optim.Adagrad([vectors.weight, biases.weight], lr=0.05)
    chances = np.cumsum(np.minimum(1.0, pairs.data.astype(np.float64) / X_MAX) ** ALPHA)
    steps = min(MAX_STEPS, max(MIN_STEPS, PASSES * pairs.nnz // PAIRS_A_STEP), pairs.nnz)
    for _ in progress(range(steps), "GloVe"):
        drawn = np.searchsorted(chances, rng.random(min(PAIRS_A_STEP, pairs.nnz)) * chances[-1])
        i, j = (torch.as_tensor(side[drawn], dtype=torch.long) for side in pairs.coords)
        estimate = (vectors(i) * vectors(j)).sum(-1) + (biases(i) + biases(j)).squeeze(-1)
        optimizer.zero_grad()
        (estimate - torch.as_tensor(np.log(pairs.data[drawn]))).square().sum().backward()
        optimizer.step()
    return vectors.weight.detach()
