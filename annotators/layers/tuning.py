"""Rewrites a loaded network into one that computes the same thing sooner."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from ...models.products import linear
from .winograd import Doubling, Halving, WinogradConv

# With fewer pairs of channels than this, Winograd's transforms cost more than they save.
MIN_PAIRS = 64 * 64
# Layers that halve or double and are wider than this sit deep in a U-Net, on maps too small for blocks.
MAX_STRIDED_WIDTH = 256


class Scatter(nn.Module):
    """A transposed 4x4 convolution of stride 2 as one product. torch's reorders all its weights on every call."""

    def __init__(self, conv: nn.ConvTranspose2d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias

    def forward(self, x: Tensor) -> Tensor:
        patches = x.flatten(2).mT @ self.weight.flatten(1)
        x = functional.fold(patches.mT, (2 * x.shape[2], 2 * x.shape[3]), 4, padding=1, stride=2)
        return (x if self.bias is None else x + self.bias[:, None, None]).contiguous(memory_format=torch.channels_last)


class Product(nn.Linear):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def faster(conv: nn.Module) -> nn.Module | None:
    """What stands in for `conv` on a CPU, if anything is quicker. A subclass may compute something else."""
    if not isinstance(conv, nn.Conv2d | nn.ConvTranspose2d) or type(conv) not in (nn.Conv2d, nn.ConvTranspose2d):
        return None
    if conv.groups != 1 or conv.dilation != (1, 1) or conv.output_padding != (0, 0):
        return None
    shape, wide = (conv.kernel_size, conv.stride, conv.padding), conv.in_channels * conv.out_channels >= MIN_PAIRS
    if shape == ((4, 4), (2, 2), (1, 1)):
        blocks = wide and min(conv.in_channels, conv.out_channels) <= MAX_STRIDED_WIDTH
        if isinstance(conv, nn.ConvTranspose2d):
            return Doubling(conv) if blocks else Scatter(conv) if conv.in_channels >= 64 else None
        return Halving(conv) if blocks else None
    if wide and isinstance(conv, nn.Conv2d) and shape in (((3, 3), (1, 1), (1, 1)), ((7, 7), (1, 1), (3, 3))):
        return WinogradConv(conv.weight, conv.bias, conv.kernel_size[0] // 2, conv.padding_mode)
    return None


def tune(module: nn.Module, device: torch.device) -> nn.Module:
    """Tunes `module` in place. A batch norm registered straight after a convolution must be applied straight after."""
    for (name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
        if isinstance(conv, nn.Conv2d) and type(norm) is nn.BatchNorm2d:
            setattr(module, name, fuse_conv_bn_eval(conv, norm))
            setattr(module, norm_name, nn.Identity())
    for name, child in list(module.named_children()):
        if device.type == "cpu" and (quicker := Product(child) if type(child) is nn.Linear else faster(child)):
            setattr(module, name, quicker)
        elif isinstance(child, nn.Conv2d | nn.ConvTranspose2d):
            child.weight.data = child.weight.data.contiguous(memory_format=torch.channels_last)
        else:
            tune(child, device)
    return module
