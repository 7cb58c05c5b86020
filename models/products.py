"""Matrix products on a CPU, by the quicker of torch's two libraries."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

# torch's own products go to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN is twice as quick there.
BY_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
MIN_WORK = 2**22  # multiplications, below which calling oneDNN costs more than it saves


def suits_onednn(x: Tensor, weight: Tensor) -> bool:
    if not BY_ONEDNN or not all(t.is_cpu and t.dtype == torch.float32 for t in (x, weight)):
        return False
    return x.numel() * len(weight) >= MIN_WORK and not torch.is_autocast_enabled("cpu")


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")  # what torch.compile calls


class _ByOneDNN(torch.autograd.Function):
    """torch gives that product no gradient."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x if weight.requires_grad else None, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (of_x, of_weight, of_bias) = context.saved_tensors, context.needs_input_grad
        (rows,) = gradients
        return (
            linear(rows, weight.T) if of_x else None,
            linear(rows.T, x.T) if of_weight else None,
            rows.sum(0) if of_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if suits_onednn(x, weight):
        # Reshaped out here: a view that a Function returns cannot be changed in place.
        rows = x.reshape(-1, x.shape[-1])
        return (_ByOneDNN.apply if torch.is_grad_enabled() else _product)(rows, weight, bias).view(*x.shape[:-1], -1)
    return F.linear(x, weight, bias)


def each_linear(x: Tensor, weights: Tensor) -> Tensor:
    """Matrix i of `x` through weight i."""
    if suits_onednn(x[0], weights[0]):
        return torch.stack([linear(*pair) for pair in zip(x, weights, strict=True)])
    return torch.bmm(x, weights.mT)
