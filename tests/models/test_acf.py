import numpy as np
import pytest
import torch

from heedful.models.acf import LENGTH_GAIN, STARTING_LENGTH, Acf, AcfShape, Items, Past, Sizes
from heedful.models.attention import FAST_GAIN
from tests.models.reference import dense, numbers, softmax

VECTOR, REGIONS = np.array([[1.0, -2]]), np.array([[0.5, 1, 0], [-1, 0, 2]])
ITEMS = Items(
    ids=torch.arange(3),
    tags=torch.tensor([0, 1, 1]),
    vectors=torch.tensor(VECTOR).float(),
    regions=torch.tensor(REGIONS).float(),
    owners=torch.tensor([0, 0, 1, 0, 1, 1]),
)


def relu_score(w, name, *inputs):
    return dense(w, f"{name}.w", np.maximum(0, dense(w, f"{name}.hidden", np.concatenate(inputs)))).item()


@pytest.mark.parametrize(
    "shape", [{}, {"content": False, "recency": False, "equal_lengths": False}, {"attention": "uniform"}]
)
def test_acf_follows_its_equations(shape):
    network = Acf(
        AcfShape(width=3, links=False, **shape), Sizes(users=2, items=3, tags=2, vector_width=2, region_width=3)
    )
    w = numbers(network)
    content, learned = "content" not in shape, "attention" not in shape
    tags, v, p, u = w["tags.weight"], w["v.weight"], w["p.weight"], w["new_user"] + w["users.weight"][1]
    parts = [[tags[0], tags[1], dense(w, "vectors", VECTOR[0])], [tags[1], *(dense(w, "regions", r) for r in REGIONS)]]
    beta = [softmax([learned * relu_score(w, "component_score", u, part) for part in own]) for own in parts]
    x = np.array([*(weights @ np.array(own) for weights, own in zip(beta, parts, strict=True)), np.zeros(3)])
    scores = np.array([learned * relu_score(w, "item_score", u, v[n], p[n], x[n]) for n in range(3)])
    slope = 1.1 + FAST_GAIN * abs(w["recency.weight"]) if "recency.weight" in w else 0
    alpha = softmax(scores - slope * np.log([3, 2, 1]) + np.log([1, 10, 1]))
    means, values = np.array([*(np.mean(own, 0) for own in parts), np.zeros(3)]), p + content * (v + x)
    if content:
        values *= STARTING_LENGTH * np.exp(LENGTH_GAIN * w["log_length"]) / np.linalg.norm(values, axis=1)[:, None]
    expected = (v + content * means) @ (u + alpha @ values) + content * w["bias.weight"][:, 0]

    first, history, mask = torch.zeros(3, dtype=torch.long), torch.tensor([[0, 1, 2, 0]]), torch.arange(4)[None] < 3
    past = Past(ITEMS, torch.tensor([1.0, 10, 1]).log(), torch.tensor([1]), first, first[:1], history, mask)
    assert network(past, None, ITEMS)[0].numpy() == pytest.approx(expected, abs=1e-4)
    attention = network.entries(torch.tensor(u).float().expand(3, -1), ITEMS, past.log_weights).component_attention
    assert attention[[0, 1, 3, 2, 4, 5]].numpy() == pytest.approx(np.concatenate(beta), abs=1e-5)
