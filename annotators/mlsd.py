"""M-LSD (arXiv 2106.00186): line segments from a MobileNetV2, as centres and the offsets to both ends."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .annotator import Annotator
from .frames import Array, Size, at_network_size, resize_thin, to_tensor
from .layers.blocks import TensorFlowConv, conv, double
from .runner import Network, published
from .weights import ANNOTATORS_REPO, HubFile

# Width, blocks and stride of each of the backbone's stages.
STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1))
MAX_SEGMENTS = 200


def unit(layer: nn.Conv2d, activation: type[nn.ReLU | nn.ReLU6] = nn.ReLU) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), activation(inplace=True))


class Bottleneck(nn.Module):
    def __init__(self, channels_in: int, width: int, stride: int, expands: bool) -> None:
        super().__init__()
        wide = channels_in * 6 if expands else channels_in
        self.residual = channels_in == width
        self.conv = nn.Sequential(
            *([unit(TensorFlowConv(channels_in, wide, 1), nn.ReLU6)] if expands else []),
            unit(TensorFlowConv(wide, wide, 3, stride, groups=wide), nn.ReLU6),
            TensorFlowConv(wide, width, 1),
            nn.BatchNorm2d(width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x).add_(x) if self.residual else self.conv(x)


class Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(unit(TensorFlowConv(4, 32, 3, 2), nn.ReLU6))
        self.stage_ends = []
        channels = 32
        for width, blocks, stride in STAGES:
            for block in range(blocks):
                self.features.append(Bottleneck(channels, width, 1 if block else stride, len(self.features) > 1))
                channels = width
            self.stage_ends.append(len(self.features))

    def forward(self, x: Tensor) -> list[Tensor]:
        stages = []
        for number, layer in enumerate(self.features, start=1):
            x = layer(x)
            if number in self.stage_ends:
                stages.append(x)
        return stages


class Mlsd(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone()
        for number, deep, shallow in ((15, 96, 64), (17, 64, 32), (19, 64, 24), (21, 64, 16)):
            merge = {"conv1": unit(conv(deep, 64, 1)), "conv2": unit(conv(shallow, 64, 1))}
            refine = {"conv1": unit(conv(128, 128)), "conv2": unit(conv(128, 64))}
            self.add_module(f"block{number}", nn.ModuleDict(merge))
            self.add_module(f"block{number + 1}", nn.ModuleDict(refine))
        head = {"conv1": unit(conv(64, 64, dilation=5)), "conv2": unit(conv(64, 64)), "conv3": conv(64, 16, 1)}
        self.block23 = nn.ModuleDict(head)

    def forward(self, picture: Tensor) -> Tensor:
        """At half size: the score where it is a local peak, and the two offsets."""
        *stages, x = self.backbone(picture)
        for number, shallow in zip((15, 17, 19, 21), reversed(stages), strict=True):
            from_deep, from_shallow = self.get_submodule(f"block{number}").children()
            wide, narrow = self.get_submodule(f"block{number + 1}").children()
            x = torch.cat([from_shallow(shallow), from_deep(x) if number == 15 else double(from_deep(x))], dim=1)
            x = narrow(x.add_(wide(x)))
        for layer in self.block23.values():
            x = layer(x)
        score = x[:, 7:8].sigmoid()
        return torch.cat([score * (functional.max_pool2d(score, 3, 1, 1) == score), x[:, 8:12]], dim=1)


def prepare(picture: Array, resolution: int) -> Tensor:
    rgb = at_network_size(picture, resolution)
    return to_tensor(np.dstack([rgb, np.ones_like(rgb[..., 0])]), 1 / 127.5, -1)


def finish(maps: Tensor, size: Size, score_threshold: float = 0.1, length_threshold: float = 0.1) -> Array:
    _, height, width = maps.shape
    scores, places = maps[0].flatten().topk(MAX_SEGMENTS)
    x, y = places % width, places // width
    offsets = maps[1:, y, x].T.double()
    kept = (scores > score_threshold) & ((offsets[:, :2] - offsets[:, 2:]).norm(dim=1) > length_threshold)
    canvas = np.zeros((2 * height, 2 * width), np.uint8)
    for x0, y0, x1, y1 in (2 * (torch.stack([x, y, x, y], dim=1) + offsets))[kept].int().tolist():
        cv2.line(canvas, (x0, y0), (x1, y1), 255)
    return resize_thin(canvas, size)


MLSD = Annotator(
    prepare, Network((HubFile(ANNOTATORS_REPO, "mlsd_large_512_fp32.pth"),), published(Mlsd), 1024), finish
)
