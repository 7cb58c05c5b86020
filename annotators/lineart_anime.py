"""Anime2Sketch: a pix2pix U-Net (arXiv 1611.07004) that halves the picture eight times."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from .annotator import Job
from .frames import TRAINED_SIDE, Array, at_network_size, resize, scaled_size, to_tensor
from .layers.blocks import InstanceNorm
from .runner import Network, published
from .weights import ANNOTATORS_REPO, HubFile

WIDTHS = (64, 128, 256, 512, 512, 512, 512, 512)


class Level(nn.Module):
    """Halves, runs the levels below, doubles, and returns that beside its input."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        outer, inner = WIDTHS[depth - 1 : depth + 1]
        below = [InstanceNorm(), Level(depth + 1)] if depth + 1 < len(WIDTHS) else []
        up = nn.ConvTranspose2d(2 * inner if below else inner, outer, 4, 2, 1)
        down = nn.Conv2d(outer, inner, 4, 2, 1)
        self.model = nn.Sequential(nn.LeakyReLU(0.2, True), down, *below, nn.ReLU(True), up, InstanceNorm())

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.model(x)], dim=1)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        down, up = nn.Conv2d(3, WIDTHS[0], 4, 2, 1), nn.ConvTranspose2d(2 * WIDTHS[0], 1, 4, 2, 1)
        self.model = nn.ModuleDict({"model": nn.Sequential(down, Level(1), nn.ReLU(True), up, nn.Tanh())})

    def forward(self, x: Tensor) -> Tensor:
        return self.model["model"](x)


NETWORK = Network((HubFile(ANNOTATORS_REPO, "netG.pth"),), published(UNet), 1024)


def anime(job: Job) -> Iterator[Array]:
    height, width = scaled_size(job.size, job.resolution or TRAINED_SIDE, 64)

    def prepare(picture: Array) -> Tensor:
        stretched = (width + -width % 256, height + -height % 256)
        picture = cv2.resize(at_network_size(picture, job.resolution), stretched, interpolation=cv2.INTER_CUBIC)
        return to_tensor(picture, 1 / 127.5, -1)

    for output in job.runner.map(NETWORK, map(prepare, job.pictures())):
        drawing = cv2.resize(output[0].numpy() * 127.5 + 127.5, (width, height), interpolation=cv2.INTER_CUBIC)
        yield 255 - resize(drawing.clip(0, 255).astype(np.uint8), job.size)
