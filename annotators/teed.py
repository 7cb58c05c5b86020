"""The tiny and efficient edge detector (arXiv 2308.06468)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .annotator import Annotator
from .edges import soft_edges
from .frames import Array, Size, at_network_size, to_tensor
from .layers.bands import in_bands
from .layers.blocks import conv
from .runner import Network, published
from .weights import HubFile


def smish(x: Tensor) -> Tensor:
    """x tanh(log(1 + sigmoid x)), using tanh(log u) = 1 - 2 / (u^2 + 1) to spare two slow functions."""
    return torch.addcdiv(x, x, x.sigmoid().add_(1).square_().add_(1), value=-2)


class Smish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return smish(x)


class Pair(nn.Module):
    def __init__(self, first: nn.Conv2d, second: nn.Conv2d) -> None:
        super().__init__()
        self.conv1, self.conv2 = first, second

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(smish(self.conv1(x)))


class Enlarge(nn.Module):
    """Narrows to one channel while it doubles the size, once for each of `widths`."""

    def __init__(self, channels_in: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for before, width in zip((channels_in, *widths), widths, strict=False):
            doubling = nn.ConvTranspose2d(width, width, 2 * len(widths), stride=2, padding=len(widths) - 1)
            self.features.extend(nn.Sequential(conv(before, width, 1), Smish(), doubling))

    def forward(self, x: Tensor) -> Tensor:
        return self.features(x)


class Fusion(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.DWconv1 = nn.Conv2d(3, 24, 3, padding=1, groups=3)
        self.DWconv2 = nn.Conv2d(24, 24, 3, padding=1, groups=24)

    def forward(self, sides: Tensor) -> tuple[Tensor]:
        """The sum of the three side logits and the fused one."""
        # As a dense convolution with zeros between the groups, which is far quicker than groups of one channel.
        groups = torch.eye(3, device=sides.device).repeat_interleave(8, dim=0)[..., None, None]
        spread = smish(sides).contiguous(memory_format=torch.channels_last)
        x = functional.conv2d(spread, self.DWconv1.weight * groups, self.DWconv1.bias, padding=1)
        fused = smish(self.DWconv2(smish(x)).add_(x).sum(1, keepdim=True))
        return (fused + sides.sum(1, keepdim=True),)


class Teed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.block_1 = Pair(nn.Conv2d(3, 16, 3, stride=2, padding=1), conv(16, 16))
        self.block_2 = Pair(conv(16, 32), conv(32, 32))
        self.dblock_3 = nn.ModuleDict({"denselayer1": Pair(nn.Conv2d(32, 48, 3, padding=2), nn.Conv2d(48, 48, 3))})
        self.side_1 = nn.ModuleDict({"conv": nn.Conv2d(16, 32, 1, stride=2)})
        self.pre_dense_3 = nn.ModuleDict({"conv": conv(32, 48, 1)})
        self.up_block_1 = Enlarge(16, (1,))
        self.up_block_2 = Enlarge(32, (1,))
        self.up_block_3 = Enlarge(48, (16, 1))
        self.block_cat = Fusion()

    def forward(self, picture: Tensor) -> Tensor:
        first = smish(self.block_1(picture))
        second = self.block_2(first)
        pooled = functional.max_pool2d(second, 3, stride=2, padding=1)
        dense = self.dblock_3["denselayer1"](smish(pooled + self.side_1["conv"](first)))
        third = (dense + self.pre_dense_3["conv"](pooled)) / 2
        sides = torch.cat([self.up_block_1(first), self.up_block_2(second), self.up_block_3(third)], dim=1)
        (logits,) = in_bands(self.block_cat, sides, reach=2)
        return torch.sigmoid(logits / 4)


def finish(probability: Tensor, size: Size, levels: str = "auto") -> Array:
    """TEED hints are usually made with safe levels."""
    return soft_edges(probability, size, "safe" if levels == "auto" else levels)


TEED = Annotator(
    prepare=lambda picture, resolution: to_tensor(at_network_size(picture, resolution)),
    network=Network((HubFile("bdsqlsz/qinglong_controlnet-lllite", "Annotators/7_model.pth"),), published(Teed), 512),
    finish=finish,
)
