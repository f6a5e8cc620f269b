import threading

import pytest
import torch

from heedful.pipelines.prefetch import made_ahead
from heedful.pipelines.training.processes import ProcessGroup
from heedful.pipelines.training.trainer import Trainer
from heedful.tasks.recommendations.sample import generate
from tests.helpers import created


def test_items_are_made_while_the_first_is_used_and_a_failure_comes_in_its_turn():
    third = threading.Event()

    def items():
        yield from (1, 2)
        third.set()
        raise KeyError

    stream = made_ahead(items(), 2)
    assert (next(stream), third.wait(10), next(stream)) == (1, True, 2)
    with pytest.raises(KeyError):
        next(stream)


def test_batches_that_are_made_ahead_train_the_same_model():
    model, losses = created("acf", generate(), width=8, loss="bpr")[0], []
    for count in (0, 4):
        trainer = Trainer(model, 0, ProcessGroup(torch.device("cpu")))
        trainer.batches_ahead = count
        losses.append(trainer.train_epoch(1))
    assert losses[0] == losses[1]
