import numpy as np
import pytest
import torch

from heedful.models.acf import Acf, AcfShape, Items, Past, Sizes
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


@pytest.mark.parametrize("shape", [{}, {"content": False, "recency": False}, {"attention": "uniform"}])
def test_acf_follows_its_equations(shape):
    network = Acf(AcfShape(width=3, **shape), Sizes(users=2, items=3, tags=2, vector_width=2, region_width=3))
    w = numbers(network)
    content, learned = "content" not in shape, "attention" not in shape
    tags, v, p, u = w["tags.weight"], w["v.weight"], w["p.weight"], w["new_user"] + w["users.weight"][1]
    parts = [[tags[0], tags[1], dense(w, "vectors", VECTOR[0])], [tags[1], *(dense(w, "regions", r) for r in REGIONS)]]
    beta = [softmax([learned * relu_score(w, "component_score", u, part) for part in own]) for own in parts]
    x = np.array([*(weights @ np.array(own) for weights, own in zip(beta, parts, strict=True)), np.zeros(3)])
    scores = np.array([learned * relu_score(w, "item_score", u, v[n], p[n], x[n]) for n in range(3)])
    alpha = softmax(scores - FAST_GAIN * w.get("recency.weight", 0) * np.log([3, 2, 1]))
    means = np.array([*(np.mean(own, 0) for own in parts), np.zeros(3)])
    expected = (v + content * means) @ (u + alpha @ (p + content * (v + x))) + content * w["bias.weight"][:, 0]

    first, history, mask = torch.zeros(3, dtype=torch.long), torch.tensor([[0, 1, 2, 0]]), torch.arange(4)[None] < 3
    assert network(Past(ITEMS, torch.tensor([1]), first, first[:1], history, mask), ITEMS)[0].numpy() == pytest.approx(
        expected, abs=1e-5
    )
    attention = network.entries(torch.tensor(u).float().expand(3, -1), ITEMS).component_attention
    assert attention[[0, 1, 3, 2, 4, 5]].numpy() == pytest.approx(np.concatenate(beta), abs=1e-5)
