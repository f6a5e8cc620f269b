import numpy as np
import pytest
import torch

from heedful.models.next_item import GAIN, STARTING_LOG_SCALE, NextItemNetwork, NextItemShape
from heedful.ragged import Ragged
from heedful.tasks.recommendations.context import Histories, context_of
from heedful.tasks.recommendations.links import Links
from tests.models.reference import numbers


@pytest.mark.parametrize("pool", [None, np.array([0, 2, 3])])
def test_links_repeats_and_attributes_follow_their_equation(pool):
    rng, network = np.random.default_rng(0), NextItemNetwork(NextItemShape(repeats=True), 4, 3, width=2)
    w, table = numbers(network), rng.random((4, 4), dtype=np.float32) * (rng.random((4, 4)) < 0.6)
    links = Links(Ragged.from_pairs(*table.nonzero(), 4), table[table > 0])
    pasts, attributes = Ragged.from_lists([[2, 0, 2], [1], []]), Ragged.from_lists([[0, 2], [], [1]])
    histories = Histories(np.full(3, -1), Ragged(np.arange(4), pasts.offsets), pasts.values, np.ones(4))
    h, v, b, alpha = rng.normal(size=(3, 2)), rng.normal(size=(4, 2)), rng.normal(size=4), rng.random((3, 3))
    again = np.diag(np.exp(STARTING_LOG_SCALE + GAIN * (w["repeat_scale"] + w["item_repeats"][:, 0])))
    raises = np.exp(STARTING_LOG_SCALE + GAIN * w["link_scale"]) * table + again
    expected = [
        v @ (h[n] + w["attributes"][attributes[n]].sum(0) / np.sqrt(1 + length))
        + b
        + np.log1p(alpha[n, :length] @ raises[pasts[n]])
        for n, length in enumerate(pasts.lengths)
    ]
    some = slice(None) if pool is None else pool
    h, alpha, v, b = (torch.tensor(array).float() for array in (h, alpha, v[some].T, b[some]))
    scores = network.scores(h, alpha, context_of(histories, attributes, pool, 4, links, repeats=True), v, b)
    assert scores.numpy() == pytest.approx(np.array(expected)[:, some], abs=1e-4)
