"""OpenPose's three convolutional pose machines (arXiv 1812.08008): VGG features, then six stages that refine maps."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..layers.bands import in_bands
from ..layers.blocks import conv
from ..runner import Network, published
from ..weights import ANNOTATORS_REPO, HubFile

VGG = {"conv1_1": 64, "conv1_2": 64, "conv2_1": 128, "conv2_2": 128} | {f"conv3_{n}": 256 for n in (1, 2, 3, 4)}
BODY_FEATURES = {"conv4_1": 512, "conv4_2": 512, "conv4_3_CPM": 256, "conv4_4_CPM": 128}
PART_FEATURES = {f"conv{n}": 512 for n in ("4_1", "4_2", "4_3", "4_4", "5_1", "5_2")} | {"conv5_3_CPM": 128}

# Layers by name, with their width and kernel size.
Layers = dict[str, tuple[int, int]]


def refinement(stage: int, maps: int, suffix: str = "") -> Layers:
    shapes = [(128, 7)] * 5 + [(128, 1), (maps, 1)]
    return {f"Mconv{number}_stage{stage}{suffix}": shape for number, shape in enumerate(shapes, start=1)}


class PoseMachine(nn.Module):
    """Each stage is a list of branches. The files name every layer at the top level."""

    def __init__(self, features: dict[str, int], stages: list[list[Layers]]) -> None:
        super().__init__()
        self.features, self.stages = list(features), stages
        width = channels = self.add(3, {name: (width, 3) for name, width in (VGG | features).items()})
        for branches in stages:
            channels = width + sum([self.add(channels, branch) for branch in branches])

    def add(self, channels: int, layers: Layers) -> int:
        for name, (width, size) in layers.items():
            self.add_module(name, conv(channels, width, size))
            channels = width
        return channels

    def through(self, names: list[str], x: Tensor) -> Tensor:
        for name in names:
            x = self.get_submodule(name)(x).relu_()
        return x

    def halve(self, level: int, x: Tensor) -> tuple[Tensor]:
        return (functional.max_pool2d(self.through([name for name in VGG if f"conv{level}" in name], x), 2),)

    def forward(self, picture: Tensor) -> Tensor:
        (x,) = in_bands(partial(self.halve, 1), picture, reach=2)
        x = features = self.through(self.features, self.halve(3, self.halve(2, x)[0])[0])
        for branches in self.stages:
            maps = [self.get_submodule(last)(self.through(hidden, x)) for *hidden, last in branches]
            x = torch.cat([*maps, features], dim=1)
        return torch.cat(maps, dim=1)


def body_machine() -> PoseMachine:
    """38 channels of limb directions, then 19 of joints and background."""
    branches = {"_L1": 38, "_L2": 19}
    first = [
        {f"conv5_{n}_CPM{suffix}": shape for n, shape in enumerate([(128, 3)] * 3 + [(512, 1), (maps, 1)], start=1)}
        for suffix, maps in branches.items()
    ]
    later = [[refinement(stage, maps, suffix) for suffix, maps in branches.items()] for stage in range(2, 7)]
    return PoseMachine(BODY_FEATURES, [first, *later])


def part_machine(maps: int) -> PoseMachine:
    first = {"conv6_1_CPM": (512, 1), "conv6_2_CPM": (maps, 1)}
    return PoseMachine(PART_FEATURES, [[first], *([refinement(stage, maps)] for stage in range(2, 7))])


BODY = Network((HubFile(ANNOTATORS_REPO, "body_pose_model.pth"),), published(body_machine))
HAND = Network((HubFile(ANNOTATORS_REPO, "hand_pose_model.pth"),), published(partial(part_machine, 22)))
FACE = Network((HubFile(ANNOTATORS_REPO, "facenet.pth"),), published(partial(part_machine, 71)))
