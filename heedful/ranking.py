"""The best few of many scores."""

import numpy as np

from heedful.ragged import Floats, Ints

BLOCK = 256


def best_first(scores: Floats | Ints, k: int) -> Ints:
    """The positions of the k highest scores. Equal scores keep their order."""
    if not 0 < k < len(scores) // 4:
        return np.argsort(-scores, kind="stable")[:k]
    # The k highest of the blocks' maxima are all among the scores, so none of the best lies below them.
    sample = np.maximum.reduceat(scores, np.arange(0, len(scores), BLOCK)) if len(scores) > 4 * k * BLOCK else scores
    contenders = np.flatnonzero(scores >= np.partition(sample, -k)[-k])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:k]]


def leading(sizes: Floats, most: int) -> Ints:
    """The places of the largest, in their own order."""
    return np.sort(best_first(sizes, most))
