"""The processes that train one model together: one, or those that `torchrun` or `accelerate launch` started."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

from heedful.errors import UserError
from heedful.features.ragged import Ints
from heedful.pipelines.devices import choose_device
from heedful.progress import console

T = TypeVar("T")
# The others wait for as long as the leader measures the model and its baselines.
PATIENCE = timedelta(days=1)


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def joined(cls, device_name: str) -> Team:
        device = choose_device(device_name)
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            return cls(device)
        if device.index is not None:
            raise UserError("Each process takes a GPU of its own, so give --device cuda, and set CUDA_VISIBLE_DEVICES.")
        from accelerate import PartialState

        state = PartialState(cpu=device.type == "cpu", timeout=PATIENCE)
        console.quiet = not state.is_main_process
        return cls(device if device.type == "cpu" else state.device, state.process_index, state.num_processes)

    @property
    def leads(self) -> bool:
        """Only the leader writes anything: checkpoints, the bundle and MLflow's run."""
        return self.rank == 0

    def __str__(self) -> str:
        return str(self.device) if self.size == 1 else f"{self.device.type}, in {self.size} processes"

    def sharing_gradients(self, network: nn.Module) -> nn.Module:
        if self.size == 1:
            return network
        # torch 2.13 deprecates `broadcast_buffers`, but older ones are supported too.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return nn.parallel.DistributedDataParallel(network, broadcast_buffers=False, find_unused_parameters=True)

    def share_of(self, examples: Ints) -> Ints:
        return np.array_split(examples, self.size)[self.rank]

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def leaders(self, value: T) -> T:
        """The leader's value, in every process."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]
