"""One network's training steps: AdamW on one copy, while a second copy follows its moving average."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from heedful.errors import Diverged
from heedful.features.splits import Part
from heedful.pipelines.devices import flushing_denormals, keep_freed_memory
from heedful.pipelines.prefetch import made_ahead
from heedful.pipelines.training.processes import ProcessGroup
from heedful.progress import progress
from heedful.ragged import Ints
from heedful.tasks.model import AnyModel, to_device

MAX_GRADIENT_NORM = 5.0
SAMPLED_STEPS = 10
BATCHES_AHEAD = 4
Tensors = dict[str, Tensor]


class Loss(NamedTuple):
    mean: float
    examples: int

    def check_not_worse(self, trained: float) -> None:
        """On data with nothing to learn, a sound training ends a little above its start, by chance."""
        if trained > self.mean * (1.05 + 3 / self.examples**0.5):
            raise Diverged(f"its loss of {trained:.4g} is worse than the {self.mean:.4g} of an untrained network")


def precision_on(device: torch.device, wanted: str) -> torch.dtype:
    if wanted == "auto" and device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(wanted, torch.float32)


class Trainer:
    """An epoch's draws depend only on the seed and its number, so a resumed run is the run that was interrupted."""

    def __init__(self, model: AnyModel, seed: int, processes: ProcessGroup) -> None:
        self.model, self.seed, self.processes, self.device = model, seed, processes, processes.device
        keep_freed_memory()
        torch.manual_seed(seed)
        self.network = model.new_network(np.random.default_rng(seed)).to(self.device)
        self.shared = processes.sharing_gradients(self.network)
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        for module in self.average.modules():
            if isinstance(module, nn.RNNBase):  # a copy's weights are not the one block that cuDNN wants
                module.flatten_parameters()
        pairs = zip(self.network.parameters(), self.average.parameters(), strict=True)
        self.learnt, self.averaged = map(list, zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True))
        groups = [{"params": [w for w in self.learnt if (w.ndim > 1) == decays]} for decays in (True, False)]
        self.optimizer = torch.optim.AdamW(groups, lr=model.settings.learning_rate, weight_decay=0.0, fused=True)
        self.precision = precision_on(self.device, model.settings.precision)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        # On a CPU the step itself needs the cores, and a thread would only contend with it for the interpreter.
        self.steps, self.batches_ahead = 0, 0 if self.device.type == "cpu" else BATCHES_AHEAD

    def train_epoch(self, number: int) -> float:
        total, n_examples = torch.zeros((), device=self.device), 0
        for examples, loss in self.steps_of_epoch(number):
            total, n_examples = total + loss, n_examples + len(examples)
        if not self.processes.total(total).isfinite():
            raise Diverged("the loss is not a finite number")
        return total.item() / n_examples

    def steps_of_epoch(self, number: int) -> Iterator[tuple[Ints, Tensor]]:
        """Takes each step, and gives its examples and their loss in this process."""
        settings = self.model.settings
        plan = self.model.plan(Part.TRAINING, np.random.default_rng([self.seed, number]))
        rng = np.random.default_rng([self.seed, number, 1 + self.processes.rank])
        torch.manual_seed(int(rng.integers(2**63)))
        # Decay is set by the epoch, so that one value suits data of any size.
        self.optimizer.param_groups[0]["weight_decay"] = settings.weight_decay / (len(plan) * settings.learning_rate)
        self.shared.train()
        with flushing_denormals():
            batches = made_ahead((self.share_of(examples, rng) for examples in plan), self.batches_ahead)
            for examples, batch in zip(progress(plan, f"Epoch {number}"), batches, strict=True):
                for group in self.optimizer.param_groups:
                    group["lr"] = settings.learning_rate * min(
                        1, (self.steps + 1) / max(1, settings.warm_up * len(plan))
                    )
                loss = self.step(examples, batch)
                self.follow(horizon=settings.averaging * len(plan))
                yield examples, loss

    def share_of(self, examples: Ints, rng: np.random.Generator) -> Any:
        """This process's batch. One with no example must still join the exchange of gradients."""
        own = self.processes.share_of(examples)
        return self.model.collate(own if len(own) else examples[:1], rng)

    def step(self, examples: Ints, batch: Any) -> Tensor:
        """The processes split one step between them, so their gradient is the one that a lone process would get."""
        own, batch = self.processes.share_of(examples), to_device(batch, self.device)
        with torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32):
            loss = self.model.loss(self.shared, batch)[: len(own)].float().sum()
        for weights in self.learnt:
            weights.grad = None
        self.scaler.scale(loss * (self.processes.size / len(examples))).backward()
        self.scaler.unscale_(self.optimizer)
        norm = torch.stack(torch._foreach_norm([w.grad for w in self.learnt if w.grad is not None])).norm()
        if self.device.type != "cpu" or norm > MAX_GRADIENT_NORM:  # asking a GPU would make it wait
            nn.utils.clip_grads_with_norm_(self.learnt, MAX_GRADIENT_NORM, norm, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    @torch.no_grad()
    def follow(self, horizon: float) -> None:
        self.steps += 1
        torch._foreach_lerp_(self.averaged, self.learnt, 1 / max(1.0, min(horizon, self.steps / 4)))

    def validate(self) -> Loss:
        return self.mean_loss(self.model.validation_loss, Part.VALIDATION)

    def training_loss(self) -> Loss:
        """On a sample, without dropout. A validation loss may be bounded, and then it hides divergence."""
        return self.mean_loss(self.model.loss, Part.TRAINING, SAMPLED_STEPS)

    @torch.no_grad()
    def mean_loss(self, loss: Callable[[Any, Any], Tensor], part: Part, steps: int | None = None) -> Loss:
        """In full precision, as the model will score, and with the same draws every time."""
        plan = self.model.plan(part, np.random.default_rng(self.seed))[:steps]
        total = torch.zeros((), device=self.device)
        for number in range(self.processes.rank, len(plan), self.processes.size):
            total += loss(self.average, self.batch(plan[number], np.random.default_rng([self.seed, number]))).sum()
        if not self.processes.total(total).isfinite():
            raise Diverged("the loss is not a finite number")
        return Loss(total.item() / (examples := sum(map(len, plan))), examples)

    def batch(self, examples: Ints, rng: np.random.Generator) -> Any:
        return to_device(self.model.collate(examples, rng), self.device)

    def snapshot(self) -> nn.Module:
        return copy.deepcopy(self.average).cpu()

    def state(self) -> Tensors:
        moments = {
            f"{number}.{name}": value
            for number, values in self.optimizer.state_dict()["state"].items()
            for name, value in values.items()
        }
        parts = {"network": self.network.state_dict(), "average": self.average.state_dict(), "optimizer": moments}
        return flattened(parts) | {"steps": torch.tensor(self.steps), "scale": torch.tensor(self.scaler.get_scale())}

    def restore(self, state: Tensors) -> None:
        self.network.load_state_dict(under("network", state))
        self.average.load_state_dict(under("average", state))
        moments: dict[int, Tensors] = {}
        for key, value in under("optimizer", state).items():
            number, _, name = key.partition(".")
            moments.setdefault(int(number), {})[name] = value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        if self.scaler.is_enabled() and state["scale"] > 1:  # a scaler that was off gives 1
            self.scaler = torch.amp.GradScaler(self.device.type, state["scale"].item())
        self.steps = int(state["steps"])


def flattened(parts: dict[str, Tensors]) -> Tensors:
    return {f"{part}/{name}": value for part, values in parts.items() for name, value in values.items()}


def under(part: str, state: Tensors) -> Tensors:
    return {key.removeprefix(f"{part}/"): value for key, value in state.items() if key.startswith(f"{part}/")}
