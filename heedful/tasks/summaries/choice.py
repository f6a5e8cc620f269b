"""From sentences' scores to a summary that does not say one thing twice."""

import numpy as np
from scipy import sparse

from heedful.features.pieces import normalised
from heedful.ragged import Floats, Ints, Ragged

ALIKE = 0.6


def word_vectors(sentences: Ragged, rarities: Floats) -> sparse.csr_array:
    """Rows of length 1, with each word once. `rarities` has one for each word."""
    vectors = sentences.matrix(len(rarities))
    vectors.data = rarities[vectors.indices].astype(np.float32)
    return normalised(vectors)


def without_repeats(ranked: Ints, vectors: sparse.csr_array, k: int) -> Ints:
    """The first k places of a ranking of rows, in which one with no words, or like an earlier choice, goes last."""
    chosen, rows = list[int](), vectors[ranked] if k > 1 else None
    is_repeat = vectors.indptr[ranked] == vectors.indptr[ranked + 1]
    for place in range(len(ranked)):
        if len(chosen) < k and not is_repeat[place]:
            chosen.append(place)
            if rows is not None:
                vector = np.zeros(rows.shape[1], dtype=np.float32)
                own = slice(*rows.indptr[place : place + 2])
                vector[rows.indices[own]] = rows.data[own]
                is_repeat[place + 1 :] |= (rows @ vector >= ALIKE)[place + 1 :]
    return np.array([*chosen, *np.flatnonzero(is_repeat)][:k], dtype=np.int64)
