"""What a task gives the pipelines. Nothing above this interface knows one model from another."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from heedful.bundle import Contents
from heedful.evaluation.metrics import Evaluation
from heedful.explain.messages import Request
from heedful.explain.predictor import Predictor
from heedful.explain.scorer import AnyScorer
from heedful.features.splits import Part
from heedful.ragged import Ints
from heedful.tables.dataset import Dataset, Layout
from heedful.tasks.settings import Settings
from heedful.tasks.tabular import Tabulator

Network = TypeVar("Network", bound=nn.Module)
Batch = TypeVar("Batch")

MIN_STEPS_AN_EPOCH = 20


class Experiment(ABC, Generic[Network, Batch]):
    """One model's view of one data set, split into parts."""

    settings: Settings
    split: str  # in a sentence, for the report
    predicts: str | None = None  # in a sentence, where settings decide it

    @abstractmethod
    def new_network(self, rng: np.random.Generator) -> Network: ...

    @abstractmethod
    def plan(self, part: Part, rng: np.random.Generator) -> Sequence[Ints]:
        """One pass over a part: the examples of each step."""

    @abstractmethod
    def batch(self, examples: Ints, rng: np.random.Generator) -> Batch:
        """Tensors, or named tuples of them, on the CPU."""

    @abstractmethod
    def loss(self, network: Network, batch: Batch) -> Tensor:
        """One value for each example. Calls the network once, so that it can be wrapped for several devices."""

    def validation_loss(self, network: Network, batch: Batch) -> Tensor:
        return self.loss(network, batch)

    @abstractmethod
    def contents(self, network: Network) -> Contents: ...

    @abstractmethod
    def contest(self, predictor: Predictor, contents: Contents) -> Evaluation:
        """The predictor, which was made from `contents`, and the baselines, on the test part."""

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """For settings that `search` lists, none of which changes how the data is read."""
        other = copy.copy(self)
        other.settings = self.settings.model_copy(update=changes)
        return other

    def refitting(self) -> Experiment[Network, Batch] | None:
        """The experiment that trains the model to keep, if that is not the one that was measured."""
        return None

    def figures(self) -> dict[str, float]:
        """What was measured on the way, apart from the model itself."""
        return {}

    def steps_of_runs(self, examples: Ints, together: int, rng: np.random.Generator) -> list[Ints]:
        """Shuffled steps in which runs of neighbours, whose inputs overlap, stay together."""
        runs = (np.arange(len(examples)) + rng.integers(together)) // together
        shuffled = examples[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]
        return np.array_split(shuffled, -(-len(examples) // self.step_size(len(examples))))

    def step_size(self, n_examples: int) -> int:
        """Patience is counted in epochs, so an epoch of small data must still hold enough steps to learn from."""
        return min(self.settings.batch_size, max(4, n_examples // MIN_STEPS_AN_EPOCH))


@dataclass(frozen=True)
class Task:
    name: str
    models: Mapping[str, type[Settings]]
    layout: Callable[[Any], Layout]  # from settings
    request_type: type[Request]
    experiment: Callable[[Dataset, Any, int], Experiment[Any, Any]]  # from data, settings and a seed
    scorer: Callable[[Contents, Any, torch.device], AnyScorer]
    contest: Callable[[Contents, Any, Dataset, Predictor], Evaluation]  # on data that training never saw
    tabulator: type[Tabulator]
    write_sample: Callable[[Path], None]
    sample_settings: Mapping[str, Any] = field(default_factory=dict)  # for the demo

    @property
    def endpoint(self) -> str:
        return f"/v1/{self.name}"


def weights_of(network: nn.Module) -> dict[str, NDArray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def with_weights(network: Network, contents: Contents, device: torch.device) -> Network:
    """The network, ready to score."""
    network.load_state_dict({name: torch.tensor(array) for name, array in contents.weights.items()})
    return network.to(device).eval().requires_grad_(False)


def to_device(batch: Any, device: torch.device) -> Any:
    """A tensor, or named tuples of them, on the device."""
    if isinstance(batch, tuple):
        return batch if device.type == "cpu" else type(batch)(*(to_device(part, device) for part in batch))
    if not isinstance(batch, Tensor) or device.type == "cpu":
        return batch
    # A copy from ordinary memory waits for the GPU to finish its work, and one from pinned memory does not.
    return (batch.pin_memory() if device.type == "cuda" and batch.is_cpu else batch).to(device, non_blocking=True)
