"""Small layers that several networks use."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(channels_in: int, channels_out: int, size: int = 3, dilation: int = 1, bias: bool = True) -> nn.Conv2d:
    """A convolution that keeps the picture's size."""
    return nn.Conv2d(channels_in, channels_out, size, padding=size // 2 * dilation, dilation=dilation, bias=bias)


def numbered(layers: dict[int, nn.Module]) -> nn.Sequential:
    """A sequence whose layers stand at the positions that a weight file gives them."""
    return nn.Sequential(*(layers.get(position, nn.Identity()) for position in range(max(layers) + 1)))


def stretch(x: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    return functional.interpolate(x, tuple(size), mode="bilinear", align_corners=align_corners)


def double(x: Tensor) -> Tensor:
    return stretch(x, (2 * x.shape[2], 2 * x.shape[3]), align_corners=True)


class TensorFlowConv(nn.Conv2d):
    """A convolution without bias, padded as TensorFlow does: at stride 2, one pixel less at the top and left."""

    def __init__(self, channels_in: int, channels_out: int, size: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__(channels_in, channels_out, size, stride, size // 2 - (stride - 1), groups=groups, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x if self.stride[0] == 1 else functional.pad(x, (0, 1, 0, 1)))


class InstanceNorm(nn.Module):
    """Instance normalisation in place. torch's own would copy a channels-last map twice."""

    def forward(self, x: Tensor) -> Tensor:
        x -= x.mean((2, 3), keepdim=True)
        squares = sum(rows.square().sum((2, 3), keepdim=True) for rows in x.split(32, dim=2))
        return x.mul_(torch.rsqrt(torch.as_tensor(squares) / (x.shape[2] * x.shape[3]) + 1e-5))
