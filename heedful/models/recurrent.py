"""A GRU over sequences of different lengths that read rows of one table, with no padding."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from heedful.ragged import Ints, spans


class Pack(NamedTuple):
    """S sequences of N steps in all: every first step, then every second, and so on, the longest sequence first."""

    rows: Tensor  # [N], of the table
    sequences: Tensor  # [N], which of the S
    steps: Tensor  # [N]
    sizes: list[int]  # how many sequences have each step


def pack_of(firsts: Ints, lengths: Ints, direction: int = 1) -> Pack:
    """Of sequences that each read the table's rows from their first, forwards or backwards."""
    longest_first = np.argsort(-lengths, kind="stable")
    sizes = len(lengths) - np.bincount(lengths, minlength=1).cumsum()[:-1]
    steps, ranks = spans(np.zeros_like(sizes), sizes)
    sequences = longest_first[ranks]
    rows = firsts[sequences] + direction * steps
    return Pack(torch.from_numpy(rows), torch.from_numpy(sequences), torch.from_numpy(steps), sizes.tolist())


def run_gru(gru: nn.GRU, table: Tensor, pack: Pack) -> Tensor:
    """The state after each step, [N, D]."""
    if table.device.type != "cpu":
        return with_torch_gru(gru, table, pack)
    weight_in, weight, bias_in, bias = gru.parameters()
    inputs = F.linear(table, weight_in, bias_in).float()
    if pack.sizes[0] == 1 and not inputs.requires_grad:
        return torch.from_numpy(
            one_sequence(inputs.numpy()[pack.rows.numpy()], weight.numpy(force=True), bias.numpy(force=True))
        )
    with torch.autocast("cpu", enabled=False):
        return Steps.apply(inputs, weight, bias, pack)


def with_torch_gru(gru: nn.GRU, table: Tensor, pack: Pack) -> Tensor:
    # cuDNN's GRU autocasts to float16 whatever was asked for, and under bfloat16 no scaler guards its gradients.
    with torch.autocast(table.device.type, enabled=False):
        return gru(PackedSequence(table.float().index_select(0, pack.rows), torch.tensor(pack.sizes)))[0].data


def one_sequence(inputs: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """A lone request's steps are so small that the cost of each call rules, and NumPy's is a quarter of torch's."""
    width = weight.shape[1]
    states, state = np.empty((len(inputs), width), dtype=np.float32), np.zeros(width, dtype=np.float32)
    for step, (gates, new) in enumerate(zip(inputs[:, : 2 * width], inputs[:, 2 * width :], strict=True)):
        carried = weight @ state + bias
        gates = expit(gates + carried[: 2 * width])
        new = np.tanh(new + gates[:width] * carried[2 * width :])
        states[step] = state = new + gates[width:] * (state - new)
    return states


class Steps(torch.autograd.Function):
    """torch's GRU equations. On a CPU its own kernel records a dozen operations a step, which cost more than the sums.

    r, z = sigmoid(x_rz + W_rz h + b_rz)      n = tanh(x_n + r (W_n h + b_n))      h' = n + z (h - n)
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, pack: Pack) -> Tensor:
        width, sizes = weight.shape[1], pack.sizes
        news, states = inputs[:, 2 * width :].index_select(0, pack.rows), inputs.new_empty(len(pack.rows), width)
        # Each step turns its rows of `gates` into r, z and W_n h + b_n, and its rows of `news` into n.
        gates = inputs + bias
        gates[:, 2 * width :] = bias[2 * width :]
        gates = gates.index_select(0, pack.rows)
        parts = (gates, gates[:, : 2 * width], *gates.split(width, 1), news, states)
        state, transposed = inputs.new_zeros(sizes[0], width), weight.T
        for step, (whole, both, reset, keep, carried, new, out) in enumerate(
            zip(*(p.split(sizes) for p in parts), strict=True)
        ):
            state = state if len(state) == sizes[step] else state[: sizes[step]]
            if step:
                whole.addmm_(state, transposed)
            both.sigmoid_()
            np.tanh(array := new.addcmul_(reset, carried).numpy(), out=array)
            state = torch.lerp(new, state, keep, out=out)
        ctx.save_for_backward(gates, news, states, weight)
        ctx.pack, ctx.n_rows = pack, len(inputs)
        return states

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (gates, news, states, weight), sizes = ctx.saved_tensors, ctx.pack.sizes
        width, aten = weight.shape[1], torch.ops.aten
        reset, keep, carried = gates.split(width, 1)
        earlier = [state[:size] for state, size in zip(states.split(sizes), sizes[1:], strict=False)]
        before = torch.cat([states.new_zeros(sizes[0], width), *earlier])
        # Every gate's gradient is the state's times a factor that needs no loop.
        to_new = aten.tanh_backward(1 - keep, news)
        d_gates, d_states = gates.new_empty(len(gates), 3, width), upstream.clone(memory_format=torch.contiguous_format)
        torch.mul(to_new, reset, out=d_gates[:, 2])
        aten.sigmoid_backward.grad_input(to_new * carried, reset, grad_input=d_gates[:, 0])
        aten.sigmoid_backward.grad_input(before - news, keep, grad_input=d_gates[:, 1])
        by_gates, by_states, keeps = (part.split(sizes) for part in (d_gates, d_states, keep))
        for step in reversed(range(len(sizes))):
            by_gates[step].mul_(by_states[step][:, None])
            if step:
                earlier_state = by_states[step - 1][: sizes[step]]
                earlier_state.addcmul_(by_states[step], keeps[step]).addmm_(by_gates[step].flatten(1), weight)
        d_gates = d_gates.flatten(1)
        d_weight, d_bias = d_gates[sizes[0] :].T @ before[sizes[0] :], d_gates.sum(0)
        torch.mul(d_states, to_new, out=d_gates[:, 2 * width :])
        return d_gates.new_zeros(ctx.n_rows, 3 * width).index_add_(0, ctx.pack.rows, d_gates), d_weight, d_bias, None


class BothWays(NamedTuple):
    """Sequences that lie end to end in a table, as packs."""

    forwards: Pack
    backwards: Pack

    @classmethod
    def of(cls, offsets: Ints) -> "BothWays":
        return cls(pack_of(offsets[:-1], np.diff(offsets)), pack_of(offsets[1:] - 1, np.diff(offsets), -1))


class BidirectionalGru(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.forwards, self.backwards = nn.GRU(inputs, width // 2), nn.GRU(inputs, width - width // 2)

    def forward(self, table: Tensor, packs: BothWays) -> Tensor:
        """The two states at each of the table's rows, [N, width]."""
        states = [
            run_gru(gru, table, pack).index_select(0, pack.rows.argsort())
            if len(table)
            else table.new_zeros(0, gru.hidden_size)
            for gru, pack in zip((self.forwards, self.backwards), packs, strict=True)
        ]
        return torch.cat(states, 1)
