"""tanh. On AMD's processors torch's own takes ten times as long as NumPy's, and a tenth of a recurrent step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


class Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        ctx.save_for_backward(result := torch.from_numpy(np.tanh(values.numpy(force=True))))
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(upstream, *ctx.saved_tensors)


def tanh(values: Tensor) -> Tensor:
    """Of one or more dimensions."""
    return Tanh.apply(values) if values.is_cpu and values.dtype == torch.float32 else values.tanh()
