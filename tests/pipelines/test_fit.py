import numpy as np
import pytest
import torch

from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.pipelines.devices import choose_device
from heedful.pipelines.training.fit import fit
from heedful.pipelines.training.processes import ProcessGroup
from heedful.pipelines.training.trainer import Trainer
from heedful.tasks.diagnoses import sample
from heedful.tasks.model import to_device
from tests.helpers import created

CPU = ProcessGroup(torch.device("cpu"))


@pytest.fixture(scope="module")
def prepared():
    return created("dipole", sample.generate(60), width=16, learning_rate=0.05, patience=2)[0]


def test_training_stops_early_and_keeps_the_best_epoch(prepared):
    fitted, rng = fit(prepared, 0, CPU), np.random.default_rng(0)
    losses = [epoch.validation_loss for epoch in fitted.curve]
    assert len(losses) - 2 == fitted.best_epoch == 1 + np.argmin(losses)
    again = [prepared.loss(fitted.network, prepared.collate(s, rng)) for s in prepared.plan(Part.VALIDATION, rng)]
    assert torch.cat(again).mean().item() == pytest.approx(min(losses), abs=1e-5)


def test_the_seed_decides_and_the_callers_random_state_is_untouched(prepared):
    before = torch.get_rng_state()
    first, same, other = (fit(prepared, seed, CPU).curve[0].training_loss for seed in (0, 0, 1))
    assert first == same != other
    assert torch.equal(before, torch.get_rng_state())


def test_every_tensor_of_a_batch_moves_to_the_device(prepared):
    batch = to_device(prepared.collate(np.arange(4), np.random.default_rng(0)), torch.device("meta"))
    assert {t.device.type for t in torch.utils._pytree.tree_leaves(batch) if not isinstance(t, int | None)} == {"meta"}


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_a_missing_device_is_named(name):
    with pytest.raises(UserError, match=name):
        choose_device(name)


def test_the_step_size_rises_evenly_over_the_warm_up(prepared):
    trainer, rates = Trainer(prepared.with_settings({"warm_up": 1.5}), 0, CPU), []
    trainer.optimizer.register_step_pre_hook(lambda used, *_: rates.append([own["lr"] for own in used.param_groups]))
    trainer.train_epoch(1)
    trainer.train_epoch(2)
    expected = 0.05 * np.minimum(1, np.arange(1, len(rates) + 1) / (0.75 * len(rates)))
    assert np.array(rates) == pytest.approx(np.column_stack([expected, expected]))
