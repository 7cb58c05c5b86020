"""Float32 layers for a CPU, with wide convolutions as matrix products. They agree with torch's own to about 3e-6."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from .products import BY_ONEDNN, linear, suits_onednn
from .winograd import winograd

WIDE = 256  # channels, below which torch's own is as fast
OUTPUTS_AT_ONCE = 160  # keeps the transformed weights in the cache
FEW_PIXELS = 512 if BY_ONEDNN else 64  # up to which transforming the weights costs more than it saves
FEW_TRAINING_PIXELS = 256  # up to which patches, which autograd can follow, beat torch's convolution


def by_winograd(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The weights are transformed on every call: kept, they would take four times the memory."""
    # Larger blocks save more, but their weights cost more to transform, which only many pixels repay.
    method = winograd(4 if x[:, 0].numel() >= 1024 else 2, 3)
    # A second strip would need all the transformed weights at once, so the widest layers take longer strips.
    return method(x, map(method.transformed, weight.split(OUTPUTS_AT_ONCE)), bias, 1, len(weight) // 2)


def by_patches(x: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
    """One product, with the weights as they lie; torch's convolution would repack them on every call."""
    size = weight.shape[2]
    patches = (F.pad(x, (size // 2,) * 4) if size > 1 else x).unfold(2, size, stride).unfold(3, size, stride)
    return linear(patches.permute(0, 2, 3, 1, 4, 5).flatten(3), weight.flatten(1), bias).movedim(3, 1)


@cache
def with_cpu_layers(ops: Any) -> Any:
    """Offloading and fp8 weights work as without these: convolutions hook in below the host's casting."""

    class Ops(ops):
        class Linear(ops.Linear):
            def forward(self, x: Tensor) -> Tensor:
                return linear(x, self.weight, self.bias) if suits_onednn(x, self.weight) else super().forward(x)

        class Conv2d(ops.Conv2d):
            def _conv_forward(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
                if x.is_cpu and x.dtype == torch.float32 and self.in_channels >= WIDE:
                    pixels, stride = x[:, 0].numel(), self.stride[0]
                    if x.requires_grad or weight.requires_grad:
                        if pixels <= FEW_TRAINING_PIXELS:
                            return by_patches(x, weight, bias, stride)
                    elif (self.kernel_size[0], stride) == (3, 1) and pixels > FEW_PIXELS:
                        return by_winograd(x, weight, bias)
                    else:
                        return by_patches(x, weight, bias, stride)
                return super()._conv_forward(x, weight, bias)

    return Ops
