import numpy as np
import pytest
import torch

from heedful.models.recurrent import run_gru, with_torch_gru
from heedful.tasks.diagnoses.batches import pack_of


@pytest.mark.parametrize("lengths", [[1], [4], [1, 1], [3, 1, 5, 5, 2]])
def test_the_cpus_gru_has_torchs_states_and_gradients(lengths):
    torch.manual_seed(0)
    gru, table = torch.nn.GRU(4, 3), torch.randn(9, 4, requires_grad=True)
    pack = pack_of(np.arange(len(lengths)), np.array(lengths), 1)
    upstream = torch.randn(sum(lengths), 3)
    ours, theirs = (run(gru, table, pack) for run in (run_gru, with_torch_gru))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(states, [table, *gru.parameters()], upstream) for states in (ours, theirs))
    )
    with torch.no_grad():
        torch.testing.assert_close(run_gru(gru, table, pack), theirs)
    alone = gru(table[len(lengths) - 1 :][: lengths[-1]])[0]
    torch.testing.assert_close(ours[pack.sequences == len(lengths) - 1], alone)
