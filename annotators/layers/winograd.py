"""Winograd convolution (Lavin and Gray, arXiv 1509.09308) out of matrix products.

A 4x4 block of outputs takes 36 multiplications in place of 144 for a 3x3 kernel, and 100 in place of 784 for a 7x7.
cuDNN knows this trick; torch's CPU kernels do not. All outputs here are channels-last.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...models.cpu import toom_cook

# Larger blocks save more arithmetic but enlarge the weights, so only layers up to this size get them.
SMALL_PAIRS = 256 * 256
# Blocks are taken a strip at a time: enough to fill a matrix product, few enough to stay in cache.
STRIP_BLOCKS = 128


def _each(transform: Tensor, matrices: Tensor) -> Tensor:
    """As a batch, which threads share well; they do not share one very wide product."""
    return torch.bmm(transform.expand(len(matrices), -1, -1), matrices)


class WinogradConv(nn.Module):
    """A convolution of stride 1 with a square kernel."""

    def __init__(self, weight: Tensor, bias: Tensor | None, padding: int, padding_mode: str = "zeros") -> None:
        super().__init__()
        channels_out, channels_in, size, _ = weight.shape
        self.padding, self.padding_mode = padding, padding_mode
        inputs, kernels, outputs = toom_cook(6 if size < 7 and channels_in * channels_out <= SMALL_PAIRS else 4, size)
        weight = (torch.kron(kernels, kernels) @ weight.reshape(-1, size * size).T).view(-1, channels_out, channels_in)
        self.inputs, self.outputs, self.weight, self.bias = (
            nn.Parameter(tensor, requires_grad=False)
            for tensor in (inputs, outputs, weight, torch.zeros(channels_out) if bias is None else bias)
        )

    def _strip(self, strip: Tensor, target: Tensor) -> None:
        """Convolves H x W x C, already padded, into `target`, which may end within a block."""
        (block, span), (height, width, channels) = self.outputs.shape, target.shape
        rows, columns = -(-height // block), -(-width // block)
        x = _each(self.inputs, strip.flatten(1).unfold(0, span, block).mT)
        x = x.view(rows, span, -1, strip.shape[2]).unfold(2, span, block).permute(1, 4, 0, 2, 3)
        x = _each(self.inputs, x.reshape(span, span, -1)).view(span * span, rows * columns, -1)
        x = _each(self.outputs, torch.bmm(x, self.weight.mT).view(span, span, -1))
        x = _each(self.outputs, x.transpose(0, 1))
        x = x.view(block, block, rows, columns, channels).permute(2, 1, 3, 0, 4)
        if height % block == width % block == 0:
            torch.add(x, self.bias, out=target.view(x.shape))
        else:
            torch.add(x.reshape(rows * block, columns * block, channels)[:height, :width], self.bias, out=target)

    def forward(self, x: Tensor) -> Tensor:
        padding, (block, span) = self.padding, self.outputs.shape
        if self.padding_mode != "zeros":
            x, padding = functional.pad(x, (padding,) * 4, self.padding_mode), 0
        height, width = (side + 2 * padding - (span - block) for side in x.shape[2:])
        rows, columns = -(-height // block), -(-width // block)
        step = -(-rows // -(-rows * columns // STRIP_BLOCKS))
        result = x.new_empty(len(x), height, width, len(self.bias))
        for picture, target in zip(x.permute(0, 2, 3, 1), result, strict=True):
            for row in range(0, rows, step):
                top, bottom = row * block - padding, (min(row + step, rows) - 1) * block + span - padding
                right = (columns - 1) * block + span - padding - picture.shape[1]
                sides = (0, 0, padding, right, max(-top, 0), max(bottom - len(picture), 0))
                strip = functional.pad(picture[max(top, 0) : bottom], sides).contiguous()
                self._strip(strip, target[row * block : (row + step) * block])
        return result.permute(0, 3, 1, 2)


class Halving(WinogradConv):
    """A 4x4 convolution of stride 2 is a 2x2 one on cells of 2x2 pixels."""

    def __init__(self, conv: nn.Conv2d) -> None:
        taps = conv.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2))
        super().__init__(taps.permute(0, 3, 5, 1, 2, 4).flatten(1, 3), conv.bias, padding=0)

    def forward(self, x: Tensor) -> Tensor:
        padded = functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1 - x.shape[3] % 2, 1, 1 - x.shape[2] % 2))
        cells = padded.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3).flatten(3)
        return super().forward(cells.permute(0, 3, 1, 2))


class Doubling(WinogradConv):
    """A transposed 4x4 convolution of stride 2 is a 2x2 one that makes cells of 2x2 pixels."""

    def __init__(self, conv: nn.ConvTranspose2d) -> None:
        taps = conv.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2)).flip(2, 4)
        bias = None if conv.bias is None else conv.bias.repeat(4)
        super().__init__(taps.permute(3, 5, 1, 0, 2, 4).flatten(0, 2), bias, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        cells = super().forward(x).permute(0, 2, 3, 1).unflatten(3, (2, 2, -1))
        return cells.transpose(2, 3).flatten(3, 4).flatten(1, 2)[:, 1:-1, 1:-1].permute(0, 3, 1, 2)
