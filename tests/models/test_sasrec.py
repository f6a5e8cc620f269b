import numpy as np
import pytest
import torch

from heedful.models.attention import FAST_GAIN
from heedful.models.sasrec import SasRec, SasRecShape, Sequences, TaggedItems
from tests.models.reference import dense, numbers, softmax

WIDTH = 4
ITEMS = TaggedItems(torch.tensor([0, 1, 2, 3, -1]), torch.tensor([0, 1, 1]), torch.tensor([0, 2, 2, 2, 2]))
WEIGHTS = np.array([1, 3, 1, 10])


def vectors(w):
    return np.vstack([w["items"][0] + w["tags"].mean(0), w["items"][1:], w["tags"][1]])


def normed(w, name, x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]


def last_state(w, history):
    """And the last block's attention from it."""
    x = [WIDTH**0.5 * vectors(w)[item] + w.get("positions", np.zeros((9, WIDTH)))[t] for t, item in enumerate(history)]
    for block in ("blocks.0", "blocks.1"):
        q, k, v = np.split(
            np.array([dense(w, f"{block}.project.1", normed(w, f"{block}.project.0", s)) for s in x]), 3, 1
        )
        for t in range(len(x)):
            slope = 0 if "positions" in w else 1.1 + FAST_GAIN * abs(w[f"{block}.recency.weight"])
            bounded = 0.5 * np.tanh(k[: t + 1] @ q[t] / WIDTH**0.5 / 0.5)
            alpha = softmax(bounded - slope * np.log(np.arange(t + 1, 0, -1)) + np.log(WEIGHTS[: t + 1]))
            x[t] = x[t] + alpha @ v[: t + 1]
            hidden = np.maximum(0, dense(w, f"{block}.feed_forward.1", normed(w, f"{block}.feed_forward.0", x[t])))
            x[t] = x[t] + dense(w, f"{block}.feed_forward.3", hidden)
    return x[-1], alpha


@pytest.mark.parametrize("positions", ["relative", "absolute"])
def test_each_beginning_of_a_sequence_follows_the_equations(positions):
    network = SasRec(SasRecShape(width=WIDTH, positions=positions, blocks=2, links=False), 4, 2, 0, window=9)
    w, items = numbers(network), [[3, 1, 4, 2], [2, 4, 0, 0]]
    histories = [(0, 4), (0, 2), (1, 2), (1, 1), (0, 0)]
    sequences = Sequences(
        ITEMS, torch.tensor(items), torch.tensor(WEIGHTS).log().expand(2, -1), *torch.tensor(histories).T
    )
    scores, attention = network(sequences, None, ITEMS).numpy(), network.attend(sequences)[1].numpy()
    for n, (row, length) in enumerate(histories):
        state, alpha = last_state(w, items[row][:length]) if length else (w["empty"], [])
        assert scores[n] == pytest.approx(vectors(w) @ normed(w, "norm", state) + np.append(w["bias"], 0), abs=1e-4)
        assert attention[n, :length] == pytest.approx(alpha, abs=1e-4)
