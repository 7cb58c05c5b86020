"""Winograd convolution (Lavin and Gray, arXiv 1509.09308) out of matrix products.

A 4x4 block of outputs takes 36 multiplications in place of 144 for a 3x3 kernel, and 100 in place of 784 for a 7x7.
cuDNN knows this trick; torch's CPU kernels do not.
"""

from collections.abc import Iterable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from .products import BY_ONEDNN, each_linear, linear

# Where Winograd's polynomials are evaluated, along with infinity. Values near 1 keep the rounding small.
POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4)
# Blocks are taken a strip at a time: enough to fill a matrix product, few enough to stay in cache.
STRIP_BLOCKS = 256 if BY_ONEDNN else 128


def _each(transform: Tensor, matrices: Tensor) -> Tensor:
    """As a batch, which threads share well; they do not share one very wide product."""
    return torch.bmm(transform.expand(len(matrices), -1, -1), matrices)


class Winograd:
    """For square blocks of outputs and square kernels, at stride 1."""

    def __init__(self, block: int, size: int) -> None:
        self.block, self.span = block, block + size - 1
        points = torch.tensor(POINTS[: self.span - 1], dtype=torch.float64)

        def evaluate(terms: int) -> Tensor:
            return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])

        matrices = (torch.linalg.inv(evaluate(self.span)).T, torch.kron(*[evaluate(size)] * 2), evaluate(block).T)
        self.inputs, self.kernels, self.outputs = (matrix.float().contiguous() for matrix in matrices)

    def transformed(self, weight: Tensor) -> Tensor:
        return linear(self.kernels, weight.reshape(-1, self.kernels.shape[1])).view(-1, *weight.shape[:2])

    def _strip(self, strip: Tensor, weights: Iterable[Tensor], bias: Tensor, target: Tensor) -> None:
        """Convolves BHWC, already padded, into `target`, which may end within a block."""
        block, span, (batch, height, width, _) = self.block, self.span, target.shape
        rows, columns, done = -(-height // block), -(-width // block), 0
        x = _each(self.inputs, strip.flatten(2).unfold(1, span, block).mT.flatten(0, 1))
        x = x.view(batch * rows, span, -1, strip.shape[3]).unfold(2, span, block).permute(1, 4, 0, 2, 3)
        x = _each(self.inputs, x.reshape(span, span, -1)).view(span * span, batch * rows * columns, -1)
        for weight in weights:
            own = slice(done, done := done + weight.shape[1])
            y = _each(self.outputs, each_linear(x, weight).view(span, span, -1))
            y = _each(self.outputs, y.transpose(0, 1))
            y = y.view(block, block, batch, rows, columns, -1).permute(2, 3, 1, 4, 0, 5)
            if height % block == width % block == 0:
                torch.add(y, bias[own], out=target[..., own].view(y.shape))
            else:
                y = y.reshape(batch, rows * block, columns * block, -1)
                torch.add(y[:, :height, :width], bias[own], out=target[..., own])

    def __call__(
        self, x: Tensor, weights: Iterable[Tensor], bias: Tensor, padding: int, blocks: int = STRIP_BLOCKS
    ) -> Tensor:
        """`weights` are transformed, in runs of output channels; a strip has `blocks`. The result is channels-last."""
        block, span = self.block, self.span
        height, width = (side + 2 * padding - (span - block) for side in x.shape[2:])
        rows, columns = -(-height // block), -(-width // block)
        step, together = -(-rows // -(-rows * columns // blocks)), max(blocks // (rows * columns), 1)
        if step < rows or together < len(x):
            weights = list(weights)  # every strip needs them
        result = x.new_empty(len(x), height, width, len(bias))
        for pictures, target in zip(x.movedim(1, 3).split(together), result.split(together), strict=True):
            for row in range(0, rows, step):
                top, bottom = row * block - padding, (min(row + step, rows) - 1) * block + span - padding
                right = (columns - 1) * block + span - padding - x.shape[3]
                sides = (0, 0, padding, right, max(-top, 0), max(bottom - x.shape[2], 0))
                strip = F.pad(pictures[:, max(top, 0) : bottom], sides).contiguous()
                self._strip(strip, weights, bias, target[:, row * block : (row + step) * block])
        return result.movedim(3, 1)


winograd = cache(Winograd)
