"""Matrix products on a CPU, by the quicker of torch's two libraries."""

import torch
from torch import Tensor
from torch.nn import functional as F

# torch's own products go to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN is twice as quick there.
BY_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
MIN_WORK = 2**22  # multiplications, below which calling oneDNN costs more than it saves


def suits_onednn(x: Tensor, weight: Tensor) -> bool:
    if not BY_ONEDNN or not all(t.is_cpu and t.dtype == torch.float32 for t in (x, weight)):
        return False
    # Its product has no gradient.
    return not torch.is_grad_enabled() and x.numel() * len(weight) >= MIN_WORK


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if suits_onednn(x, weight):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")  # what torch.compile calls
    return F.linear(x, weight, bias)


def each_linear(x: Tensor, weights: Tensor) -> Tensor:
    """Matrix i of `x` through weight i."""
    if suits_onednn(x[0], weights[0]):
        return torch.stack([linear(*pair) for pair in zip(x, weights, strict=True)])
    return torch.bmm(x, weights.mT)
