"""Informative drawings (arXiv 2203.12691). The network draws dark on white, so the hint is its negative."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .annotator import Annotator
from .frames import Array, Size, at_network_size, resize, to_tensor, truncate
from .layers.blocks import InstanceNorm, numbered
from .runner import Network, published
from .weights import ANNOTATORS_REPO, HubFile


def mirrored(channels_in: int, channels_out: int, size: int) -> nn.Conv2d:
    return nn.Conv2d(channels_in, channels_out, size, padding=size // 2, padding_mode="reflect")


def normalised(*convs: nn.Module) -> list[nn.Module]:
    return [layer for conv in convs for layer in (conv, InstanceNorm(), nn.ReLU(inplace=True))]


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first, second = mirrored(256, 256, 3), mirrored(256, 256, 3)
        self.conv_block = numbered(
            {1: first, 2: InstanceNorm(), 3: nn.ReLU(inplace=True), 5: second, 6: InstanceNorm()}
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.conv_block(x).add_(x)


class ToOneChannel(nn.Conv2d):
    """A mirrored 7x7 convolution to one channel, which leaves a CPU's vector lanes empty when it is done directly.

    Here the kernel's seven rows are seven output channels, shifted and summed afterwards.
    """

    bias: nn.Parameter

    def __init__(self) -> None:
        super().__init__(64, 1, 7)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.permute(2, 1, 0, 3)
        rows = [functional.conv2d(functional.pad(band, (3, 3, 0, 0), "reflect"), kernel) for band in x.split(32, dim=2)]
        padded = functional.pad(torch.cat(rows, dim=2), (0, 0, 3, 3), "reflect")
        shifted = [padded[:, row, row : row + x.shape[2]] for row in range(7)]
        return torch.stack(shifted, dim=1).sum(1, keepdim=True) + self.bias


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model0 = nn.Sequential(nn.Identity(), *normalised(mirrored(3, 64, 7)))
        self.model1 = nn.Sequential(*normalised(*(nn.Conv2d(width, 2 * width, 3, 2, 1) for width in (64, 128))))
        self.model2 = nn.Sequential(Residual(), Residual(), Residual())
        self.model3 = nn.Sequential(*normalised(*(nn.ConvTranspose2d(2 * w, w, 3, 2, 1, 1) for w in (128, 64))))
        self.model4 = numbered({1: ToOneChannel(), 2: nn.Sigmoid()})

    def forward(self, x: Tensor) -> Tensor:
        for part in self.children():
            x = part(x)
        return x


def finish(drawing: Tensor, size: Size) -> Array:
    return 255 - resize(truncate(drawing[0]), size)


REALISTIC, COARSE = (
    Annotator(
        prepare=lambda picture, resolution: to_tensor(at_network_size(picture, resolution), 1 / 255),
        network=Network((HubFile(ANNOTATORS_REPO, name),), published(Generator)),
        finish=finish,
    )
    for name in ("sk_model.pth", "sk_model2.pth")
)
