"""The one training loop: epochs, early stopping, and a checkpoint after each."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import nn

from heedful.evaluation.result import Epoch
from heedful.pipelines.checkpoints import Checkpoint, Saved
from heedful.pipelines.training.processes import ProcessGroup
from heedful.pipelines.training.trainer import Trainer, flattened, under
from heedful.progress import say
from heedful.tasks.model import AnyModel

Watcher = Callable[[list[Epoch]], None]


@dataclass
class Fitted:
    network: nn.Module
    curve: list[Epoch]

    @property
    def best_epoch(self) -> int:
        losses = [epoch.validation_loss for epoch in self.curve]
        return 1 + losses.index(min(losses)) if losses else 0


def fit(
    model: AnyModel,
    seed: int,
    processes: ProcessGroup,
    checkpoint: Checkpoint | None = None,
    watch: Watcher | None = None,
) -> Fitted:
    """Trains until the validation loss stops falling, and returns the best epoch's network, on the CPU."""
    settings = model.settings
    with own_random_state(processes):
        trainer = Trainer(model, seed, processes)
        fitted = Fitted(trainer.snapshot(), [])
        untrained_validation, untrained = trainer.validate(), trainer.training_loss()
        if saved := resumed(trainer, checkpoint, "fit"):
            fitted.network.load_state_dict(under("best", saved.tensors))
            fitted.curve = saved.curve
        while (done := len(fitted.curve)) < settings.epochs and done - fitted.best_epoch < settings.patience:
            start = time.perf_counter()
            training, validation = trainer.train_epoch(done + 1), trainer.validate().mean
            seconds = time.perf_counter() - start
            fitted.curve.append(Epoch(training_loss=training, validation_loss=validation, seconds=seconds))
            if fitted.best_epoch == done + 1:
                fitted.network = trainer.snapshot()
            if checkpoint:
                tensors = trainer.state() | flattened({"best": fitted.network.state_dict()})
                checkpoint.save("fit", Saved(done + 1, tensors, fitted.curve))
            say(f"Epoch {done + 1}: training loss {training:.4f}, validation loss {validation:.4f}")
            if watch:
                watch(fitted.curve)
        trainer.average.load_state_dict(fitted.network.state_dict())
        untrained_validation.check_not_worse(min(epoch.validation_loss for epoch in fitted.curve))
        untrained.check_not_worse(trainer.training_loss().mean)
    return fitted


def refit(
    model: AnyModel,
    epochs: int,
    seed: int,
    processes: ProcessGroup,
    checkpoint: Checkpoint | None = None,
) -> nn.Module:
    with own_random_state(processes):
        trainer = Trainer(model, seed, processes)
        untrained = trainer.training_loss()
        saved = resumed(trainer, checkpoint, "refit")
        for number in range(1 + (saved.epochs if saved else 0), epochs + 1):
            loss = trainer.train_epoch(number)
            if checkpoint:
                checkpoint.save("refit", Saved(number, trainer.state(), []))
            say(f"Epoch {number} of {epochs}: training loss {loss:.4f}")
        untrained.check_not_worse(trainer.training_loss().mean)
    return trainer.snapshot()


def resumed(trainer: Trainer, checkpoint: Checkpoint | None, stage: str) -> Saved | None:
    if saved := trainer.processes.broadcast(checkpoint.load(stage) if checkpoint else None):
        trainer.restore(saved.tensors)
        say(f"Resuming after epoch {saved.epochs}.")
    return saved


def own_random_state(processes: ProcessGroup) -> AbstractContextManager[None]:
    return torch.random.fork_rng(devices=[processes.device] if processes.device.type == "cuda" else [])
