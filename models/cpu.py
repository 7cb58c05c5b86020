"""Wide float32 convolutions on a CPU, as matrix products. They agree with torch's own to about 3e-6."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

WIDE = 256  # channels, below which torch's own is as fast
OUTPUTS_AT_ONCE = 160  # keeps the transformed weights in the cache
# Where Winograd's polynomials are evaluated, along with infinity. Values near 1 keep the rounding small.
POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4)


def toom_cook(block: int, size: int) -> list[Tensor]:
    """Winograd's transforms of inputs, kernels and outputs along one axis (Lavin and Gray, arXiv 1509.09308)."""
    points = torch.tensor(POINTS[: block + size - 2], dtype=torch.float64)

    def evaluate(terms: int) -> Tensor:
        return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])

    matrices = (torch.linalg.inv(evaluate(block + size - 1)).T, evaluate(size), evaluate(block).T)
    return [matrix.float().contiguous() for matrix in matrices]


def winograd(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A 3x3 convolution in up to a quarter of the multiplications.

    The weights are transformed on every call: kept, they would take four times the memory.
    """
    batch, channels, height, width = x.shape
    # Larger tiles save more, but their weights cost more to transform, which only many pixels repay.
    m = 4 if batch * height * width >= 1024 else 2
    into, weigh, back = (torch.kron(matrix, matrix) for matrix in toom_cook(m, 3))
    tiles = (
        F.pad(x.movedim(1, 3), (0, 0, 1, 1 + -width % m, 1, 1 + -height % m)).unfold(1, m + 2, m).unfold(2, m + 2, m)
    )
    down, across = tiles.shape[1:3]
    tiles = (into @ tiles.permute(4, 5, 0, 1, 2, 3).reshape(len(into), -1)).view(len(into), -1, channels)
    out = x.new_empty(batch, down, m, across, m, len(weight))
    for part, offset, target in zip(
        weight.split(OUTPUTS_AT_ONCE), bias.split(OUTPUTS_AT_ONCE), out.split(OUTPUTS_AT_ONCE, -1), strict=True
    ):
        products = tiles @ (weigh @ part.reshape(-1, 9).T).view(len(into), -1, channels).mT
        pixels = (back @ products.flatten(1)).view(m, m, batch, down, across, -1)
        torch.add(pixels.permute(2, 3, 0, 4, 1, 5), offset, out=target)
    return out.view(batch, down * m, across * m, -1)[:, :height, :width].movedim(3, 1)


def by_patches(x: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
    """One product, with the weights as they lie; oneDNN would repack them on every call."""
    size = weight.shape[2]
    patches = (F.pad(x, (size // 2,) * 4) if size > 1 else x).unfold(2, size, stride).unfold(3, size, stride)
    return F.linear(patches.permute(0, 2, 3, 1, 4, 5).flatten(3), weight.flatten(1), bias).movedim(3, 1)


@cache
def with_cpu_convolutions(ops: Any) -> Any:
    """These hook in below the host's casting, so that offloading and fp8 weights work as they do without them."""

    class Ops(ops):
        class Conv2d(ops.Conv2d):
            def _conv_forward(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
                if not x.is_cpu or x.dtype != torch.float32 or self.in_channels < WIDE or x.requires_grad:
                    return super()._conv_forward(x, weight, bias)
                if (self.kernel_size[0], self.stride[0]) == (3, 1):
                    return winograd(x, weight, bias)
                return by_patches(x, weight, bias, self.stride[0])

    return Ops
