import numpy as np
import torch

from heedful.models.acf import Acf, AcfShape, Items, Sizes
from heedful.models.hiding import Dropout
from heedful.models.words import ShiftedSum
from heedful.ragged import sorted_set


def test_a_shifted_sum_has_the_gradient_of_its_values():
    blocks, owners = torch.randn(6, 7, dtype=torch.double, requires_grad=True), torch.tensor([0, 0, 0, 0, 1, 2])
    taps = [(0, 3), (2, 2), (-1, 1), (9, 1)]
    assert torch.autograd.gradcheck(lambda values: ShiftedSum.apply(values, owners, taps), blocks)


def test_dropout_keeps_its_share_and_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(100_000))
    assert (round((dropped == 0).float().mean().item(), 2), round(dropped.mean().item(), 2)) == (0.25, 1)


def test_components_score_the_same_however_they_are_projected():
    network, u = Acf(AcfShape(width=4), Sizes(1, 2, 2, 3, 1)), torch.randn(2, 4)
    items = Items(
        torch.arange(2), torch.tensor([0, 1, 1]), torch.randn(1, 3), torch.zeros(0, 1), torch.tensor([0, 0, 1, 1])
    )
    parts, score = network.components(items), network.component_score
    torch.testing.assert_close(score.of_parts(u, items, parts, network.tags.weight), score(u[items.owners], parts))


def test_a_sorted_set_is_numpys_union():
    table, none = np.random.default_rng(0).integers(-9, 30, (5, 8)), np.zeros(0, dtype=np.int64)
    before = table.copy()
    for parts in ((table, table[0] + 40), (table, none), (none, none)):
        assert sorted_set(*parts).tolist() == np.union1d(*parts).tolist()
    sorted_set(table)
    assert (table == before).all()
