"""Winograd convolution (Lavin and Gray, arXiv 1509.09308) out of matrix products.

A 4x4 block of outputs takes 36 multiplications in place of 144 for a 3x3 kernel, and 100 in place of 784 for a 7x7.
cuDNN knows this trick; torch's CPU kernels do not.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCK = 4
# Where the polynomials are evaluated, by kernel size; infinity is the last point. Values near 1 keep rounding small.
POINTS = {3: (0, 5 / 8, -5 / 8, 3 / 2, -3 / 2), 7: (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 4 / 3, -3 / 4)}
# Narrower layers spend more on the transforms than they save.
MIN_CHANNELS = 64
# Blocks are taken a strip at a time: enough to fill a matrix product, and about this many values, to stay in cache.
MIN_STRIP_BLOCKS = 96
STRIP_VALUES = 2**20


def suits(conv: nn.Conv2d) -> bool:
    size = conv.kernel_size[0]
    return (
        size in POINTS
        and conv.kernel_size == (size, size)
        and conv.padding == (size // 2, size // 2)
        and conv.stride == conv.dilation == (1, 1)
        and conv.groups == 1
        and min(conv.in_channels, conv.out_channels) >= MIN_CHANNELS
    )


def transforms(size: int) -> list[Tensor]:
    """The Toom-Cook matrices for flattened inputs, kernels and outputs."""
    points = torch.tensor(POINTS[size], dtype=torch.float64)

    def evaluate(terms: int) -> Tensor:
        return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])

    per_axis = (torch.linalg.inv(evaluate(BLOCK + size - 1)).T, evaluate(size), evaluate(BLOCK).T)
    return [torch.kron(matrix.contiguous(), matrix.contiguous()).float() for matrix in per_axis]


class WinogradConv(nn.Module):
    """Stands in for a convolution that `suits`. Its output is channels-last."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.margin = conv.kernel_size[0] // 2
        self.padding_mode = conv.padding_mode
        inputs, kernels, outputs = transforms(conv.kernel_size[0])
        # Transposed views throughout: reordering the weights first would take longer than transforming them.
        weight = (kernels @ conv.weight.flatten(0, 1).flatten(1).T).view(-1, conv.out_channels, conv.in_channels)
        bias = torch.zeros(conv.out_channels) if conv.bias is None else conv.bias
        self.inputs, self.outputs, self.weight, self.bias = (
            nn.Parameter(tensor, requires_grad=False) for tensor in (inputs, outputs, weight, bias)
        )

    def forward(self, x: Tensor) -> Tensor:
        count, _, height, width = x.shape
        terms, channels_out, channels_in = self.weight.shape
        rows, columns = -(-height // BLOCK), -(-width // BLOCK)
        margin, span = self.margin, BLOCK + 2 * self.margin
        if self.padding_mode != "zeros":
            x, margin = functional.pad(x, (margin,) * 4, self.padding_mode), 0
        strips = -(-rows * columns // max(MIN_STRIP_BLOCKS, STRIP_VALUES // (terms * channels_in)))
        step = -(-rows // strips)
        result = x.new_empty(count, rows, BLOCK, columns, BLOCK, channels_out)
        for picture, target in zip(x.permute(0, 2, 3, 1), result, strict=True):
            for row in range(0, rows, step):
                top, bottom = row * BLOCK - margin, (min(row + step, rows) - 1) * BLOCK + span - margin
                right = (columns - 1) * BLOCK + span - margin - picture.shape[1]
                padding = (0, 0, margin, right, max(-top, 0), max(bottom - len(picture), 0))
                strip = functional.pad(picture[max(top, 0) : bottom], padding)
                blocks = strip.unfold(0, span, BLOCK).unfold(1, span, BLOCK).permute(3, 4, 0, 1, 2)
                spectra = (self.inputs @ blocks.reshape(terms, -1)).view(terms, -1, channels_in)
                products = torch.bmm(spectra, self.weight.mT).view(terms, -1)
                values = (self.outputs @ products).view(BLOCK, BLOCK, -1, columns, channels_out)
                torch.add(values.permute(2, 0, 3, 1, 4), self.bias, out=target[row : row + step])
        whole = result.view(count, rows * BLOCK, columns * BLOCK, channels_out)
        return whole[:, :height, :width].contiguous().permute(0, 3, 1, 2)
