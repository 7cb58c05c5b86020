"""Holistically-nested edge detection (arXiv 1504.06375), as ControlNet retrained it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .annotator import Annotator
from .edges import soft_edges
from .frames import at_network_size, to_tensor
from .layers.bands import in_bands
from .layers.blocks import conv, stretch
from .runner import Network, published
from .weights import ANNOTATORS_REPO, HubFile


class Stage(nn.Module):
    def __init__(self, channels_in: int, width: int, depth: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(conv(width if index else channels_in, width) for index in range(depth))
        self.projection = conv(width, 1, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The next stage's input, and this stage's edge logits."""
        for layer in self.convs:
            x = layer(x).relu_()
        return functional.max_pool2d(x, 2), self.projection(x)


class Hed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.Parameter(torch.empty(1, 3, 1, 1))
        self.block1 = Stage(3, 64, 2)
        self.block2 = Stage(64, 128, 2)
        self.block3 = Stage(128, 256, 3)
        self.block4 = Stage(256, 512, 3)
        self.block5 = Stage(512, 512, 3)

    def forward(self, picture: Tensor) -> Tensor:
        x, logits = in_bands(self.block1, picture - self.norm, reach=2)
        for stage in (self.block2, self.block3, self.block4, self.block5):
            x, side = stage(x)
            logits += stretch(side, picture.shape[2:])
        return torch.sigmoid(logits / 5)


HED = Annotator(
    prepare=lambda picture, resolution: to_tensor(at_network_size(picture, resolution)),
    network=Network((HubFile(ANNOTATORS_REPO, "ControlNetHED.pth"),), published(Hed)),
    finish=soft_edges,
)
