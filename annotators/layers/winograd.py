"""Convolutions as Winograd's, with their weights transformed once. All outputs are channels-last."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...models.winograd import winograd

# Larger blocks save more arithmetic but enlarge the weights, so only layers up to this size get them.
SMALL_PAIRS = 256 * 256


class WinogradConv(nn.Module):
    """A convolution of stride 1 with a square kernel."""

    def __init__(self, weight: Tensor, bias: Tensor | None, padding: int, padding_mode: str = "zeros") -> None:
        super().__init__()
        channels_out, channels_in, size, _ = weight.shape
        self.padding, self.padding_mode = padding, padding_mode
        self.method = winograd(6 if size < 7 and channels_in * channels_out <= SMALL_PAIRS else 4, size)
        self.weight = nn.Parameter(self.method.transformed(weight), requires_grad=False)
        self.bias = nn.Parameter(torch.zeros(channels_out) if bias is None else bias, requires_grad=False)

    def forward(self, x: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            x, padding = functional.pad(x, (padding,) * 4, self.padding_mode), 0
        return self.method(x, [self.weight], self.bias, padding)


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
