"""Pixel difference networks (arXiv 2108.07009). Each difference convolution is loaded as the plain one it equals."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from .annotator import Annotator
from .edges import soft_edges
from .frames import at_network_size, to_tensor
from .layers.bands import in_bands
from .layers.blocks import conv, stretch
from .runner import Network, published
from .weights import ANNOTATORS_REPO, HubFile, Tensors, read_tensors

WIDTHS = (60, 120, 240, 240)
SIDE_WIDTH = 24


def central(weight: Tensor) -> Tensor:
    """Each neighbour minus the centre."""
    return weight - functional.pad(weight.sum((2, 3), keepdim=True), (1, 1, 1, 1))


def angular(weight: Tensor) -> Tensor:
    """Each neighbour minus the next one around the ring."""
    return weight - weight.flatten(2)[..., [3, 0, 1, 6, 4, 2, 7, 8, 5]].view_as(weight)


def radial(weight: Tensor) -> Tensor:
    """The ring two pixels out minus the ring one pixel out, which makes a 5x5 kernel."""
    ring = weight.flatten(2)[..., 1:]
    ring = torch.cat([ring[..., :4], torch.zeros_like(ring[..., :1]), ring[..., 4:]], dim=2).view_as(weight)
    kernel = functional.pad(-ring, (1, 1, 1, 1))
    kernel[..., ::2, ::2] += ring
    return kernel


class Block(nn.Module):
    def __init__(self, channels_in: int, width: int, place: int) -> None:
        """`place` is 0 for a stage's first block, 2 for its radial one."""
        super().__init__()
        size = 5 if place == 2 else 3
        self.shortcut = nn.Identity() if place else conv(channels_in, width, 1)
        self.conv1 = nn.Conv2d(channels_in, channels_in, size, padding=size // 2, groups=channels_in, bias=False)
        self.conv2 = conv(channels_in, width, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(self.conv1(x).relu_()).add_(self.shortcut(x))


class PiDiNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.init_block = conv(3, WIDTHS[0], bias=False)
        self.stages = [["init_block"], [], [], []]
        for stage, (names, width) in enumerate(zip(self.stages, WIDTHS, strict=True)):
            for number, place in enumerate(range(len(names), 4), start=1):
                names.append(f"block{stage + 1}_{number}")
                self.add_module(names[-1], Block(width if place else WIDTHS[stage - 1], width, place))
        self.dilations = nn.ModuleList(
            nn.ModuleDict(
                {"conv1": conv(width, SIDE_WIDTH, 1)}
                | {f"conv2_{n}": conv(SIDE_WIDTH, SIDE_WIDTH, dilation=2 * n + 3, bias=False) for n in (1, 2, 3, 4)}
            )
            for width in WIDTHS
        )
        self.attentions = nn.ModuleList(
            nn.ModuleDict({"conv1": conv(SIDE_WIDTH, 4, 1), "conv2": conv(4, 1, bias=False)}) for _ in WIDTHS
        )
        self.conv_reduces = nn.ModuleList(nn.ModuleDict({"conv": conv(SIDE_WIDTH, 1, 1)}) for _ in WIDTHS)
        self.classifier = conv(4, 1, 1)

    def trunk(self, stage: int, x: Tensor) -> tuple[Tensor, Tensor]:
        """The next stage's input, and the narrow map that this stage's edges are read from."""
        for name in self.stages[stage]:
            x = self.get_submodule(name)(x)
        return functional.max_pool2d(x, 2), self.get_submodule(f"dilations.{stage}.conv1")(x.relu_())

    def side(self, stage: int, narrow: Tensor) -> Tensor:
        _, first, *others = self.dilations[stage].children()
        squeeze, attend = self.attentions[stage].children()
        (reduce,) = self.conv_reduces[stage].children()
        x = first(narrow)
        for dilated in others:
            x += dilated(narrow)
        # The attention is one number a pixel, so it can scale the one reduced channel in place of all 24.
        logits = reduce(x) - reduce.bias
        return logits * attend(squeeze(x.relu_())).sigmoid_() + reduce.bias

    def forward(self, picture: Tensor) -> Tensor:
        x, sides = picture, []
        for stage in range(len(WIDTHS)):
            x, narrow = in_bands(partial(self.trunk, stage), x, reach=5)
            sides.append(stretch(self.side(stage, narrow), picture.shape[2:]))
        return self.classifier(torch.cat(sides, dim=1)).sigmoid_()


def build(tensors: Tensors) -> nn.Module:
    # Every stage has a central, an angular, a radial and a plain convolution. The stem is the first stage's first.
    layers = ["init_block", *(f"block{s}_{n}.conv1" for s in (1, 2, 3, 4) for n in range(1, 4 if s == 1 else 5))]
    differences = zip(layers, (central, angular, radial, lambda weight: weight) * 4, strict=True)
    return published(PiDiNet)(
        tensors | {f"{name}.weight": plain(tensors[f"{name}.weight"]) for name, plain in differences}
    )


PIDINET = Annotator(
    prepare=lambda picture, resolution: to_tensor(at_network_size(picture, resolution)[..., ::-1], 1 / 255),
    network=Network(
        (HubFile(ANNOTATORS_REPO, "table5_pidinet.pth", partial(read_tensors, under="state_dict")),), build
    ),
    finish=soft_edges,
)
