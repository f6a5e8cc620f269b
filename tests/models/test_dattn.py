import numpy as np
import pytest
import torch

from heedful.models.attention import FAST_GAIN
from heedful.models.dattn import STARTING_SHRINKAGE, Dattn, DattnShape, Side
from heedful.models.words import WordEmbedding
from heedful.ragged import Ragged
from heedful.tasks.words import text_tensors
from tests.models.reference import convolved, dense, numbers, sigmoid

REVIEWS = [[1, 2, 3, 1, 2, 2], [3], [2, 1]]


def encoded(w, name, review, uniform):
    x = w["words.learned.weight"][review]
    taps = np.array([dense(w, f"{name}.local_gate", word) for word in x])
    local = sigmoid(
        np.array([sum(taps[t + by, by + 2] for by in range(-2, 3) if 0 <= t + by < len(x)) for t in range(len(x))])
    )
    wide = sigmoid(x @ (FAST_GAIN * w[f"{name}.global_key"] + dense(w, f"{name}.global_query", x.mean(0))))
    local, wide = (np.ones(len(x)),) * 2 if uniform else (local, wide)
    by_word = np.array([dense(w, f"{name}.local", word) for word in local[:, None] * x])
    features = np.hstack([by_word, convolved(w, f"{name}.convolutions", wide[:, None] * x, (4, 3, 2))])
    return np.tanh(features).max(0), local, wide


@pytest.mark.parametrize(
    "changes", [{}, {"pooling": "max", "biases": False}, {"attention": "uniform"}, {"text": False}]
)
def test_dattn_follows_its_equations(changes):
    shape = DattnShape(width=3, filters=1, **changes)
    network, texts = Dattn(shape, WordEmbedding(4, 4, 3, False)), text_tensors(Ragged.from_lists(REVIEWS))
    w, towers = numbers(network), []
    for name, rows, residuals in (("user", [0, 1], 1.5), ("item", [0, 2], -2)):
        vectors, local, wide = zip(*(encoded(w, name, r, "attention" in changes) for r in REVIEWS), strict=True)
        gates = network.encode(getattr(network, name), texts)[1:]
        assert torch.cat(gates).numpy() == pytest.approx(np.concatenate([*local, *wide]), abs=1e-5)
        held = np.array(vectors)[rows]
        pooled = held.max(0) if shape.pooling == "max" else held.sum(0) / 3
        bias = shape.biases * residuals / (2 + STARTING_SHRINKAGE * np.exp(FAST_GAIN * w[f"{name}.log_shrinkage"]))
        output = dense(
            w, f"{name}.output", np.maximum(0, dense(w, f"{name}.hidden", np.append(pooled * shape.text, bias)))
        )
        towers.append((output[1:], bias + output[0]))
    users, items = (
        Side(torch.tensor([[0, 1, 2]]), torch.tensor([mask]), torch.tensor([total]), torch.tensor([2.0]))
        for mask, total in (([True, True, False], 1.5), ([True, False, True], -2.0))
    )
    expected = towers[0][0] @ towers[1][0] + towers[0][1] + towers[1][1]
    assert network(texts, users, texts, items).ratings.item() == pytest.approx(expected, abs=1e-4)
