"""The processes that train one model together: one, or those that `torchrun` started."""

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
from heedful.pipelines.devices import choose_device
from heedful.progress import console
from heedful.ragged import Ints

T = TypeVar("T")
# The others wait for as long as the main process measures the model and its baselines.
TIMEOUT = timedelta(days=1)


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def joined(cls, device_name: str) -> ProcessGroup:
        device = choose_device(device_name)
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            return cls(device)
        if device.index is not None:
            raise UserError("Each process takes a GPU of its own, so give --device cuda, and set CUDA_VISIBLE_DEVICES.")
        if device.type == "cuda":
            device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=TIMEOUT)
        console.quiet = distributed.get_rank() != 0
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    @property
    def is_main(self) -> bool:
        """Only the main process writes anything: checkpoints, the bundle and MLflow's run."""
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

    def broadcast(self, value: T) -> T:
        """The main process's value, in every process."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]
