"""Surface normals by Bae, Budvytis and Cipolla (arXiv 2109.09881), trained on ScanNet."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from .annotator import Annotator
from .frames import Array, Size, at_network_size, imagenet, resize, to_tensor, truncate
from .layers.blocks import conv, double, numbered
from .layers.efficientnet import EfficientNet
from .runner import Network, published
from .weights import ANNOTATORS_REPO, HubFile, read_tensors

CPU_PIXELS = 4096  # how many pass the per-pixel layers at once, to stay in cache


def unit_normals(x: Tensor) -> Tensor:
    """Three channels of direction and one of confidence."""
    direction = x[:, :3] / (x[:, :3].square().sum(1, keepdim=True).sqrt() + 1e-10)
    return torch.cat([direction, functional.elu(x[:, 3:]) + 1.01], dim=1)


class Up(nn.Module):
    def __init__(self, channels_in: int, width: int) -> None:
        super().__init__()
        self._net = nn.Sequential()
        for channels in (channels_in, width):
            self._net.extend(nn.Sequential(conv(channels, width), nn.BatchNorm2d(width), nn.LeakyReLU(inplace=True)))

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self._net(torch.cat([double(x), skip], dim=1))


def refiner(channels_in: int) -> nn.Sequential:
    widths = (channels_in + 4, 128, 128, 128, 4)
    return numbered({2 * index: nn.Conv1d(widths[index], widths[index + 1], 1) for index in range(4)})


def refine(layers: nn.Sequential, features: Tensor, normals: Tensor) -> Tensor:
    """Normals at twice the size, from a small network applied to each pixel."""
    (weight, bias), *rest = [(layer.weight[..., 0], layer.bias) for layer in layers if isinstance(layer, nn.Conv1d)]
    # The first layer is linear, so it can run before the doubling, on a quarter of the pixels.
    x = functional.linear(features.permute(0, 2, 3, 1), weight[:, :-4], bias)
    x.flatten(0, 2).addmm_(normals.permute(0, 2, 3, 1).flatten(0, 2), weight[:, -4:].T)
    x = double(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    pixels, results = x.flatten(0, 2), []
    for some in pixels.split(CPU_PIXELS if x.is_cpu else len(pixels)):
        for weight, bias in rest:
            some = functional.linear(some.relu_(), weight, bias)
        results.append(some)
    return unit_normals(torch.cat(results).view(*x.shape[:3], 4).permute(0, 3, 1, 2))


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv2 = conv(2048, 2048, 1)
        self.up1 = Up(2048 + 176, 1024)
        self.up2 = Up(1024 + 64, 512)
        self.up3 = Up(512 + 40, 256)
        self.up4 = Up(256 + 24, 128)
        self.out_conv_res8 = conv(512, 4)
        self.out_conv_res4 = refiner(512)
        self.out_conv_res2 = refiner(256)
        self.out_conv_res1 = refiner(128)

    def forward(self, half: Tensor, quarter: Tensor, eighth: Tensor, sixteenth: Tensor, deepest: Tensor) -> Tensor:
        x = self.up2(self.up1(self.conv2(deepest), sixteenth), eighth)
        normals = refine(self.out_conv_res4, x, unit_normals(self.out_conv_res8(x)))
        x = self.up3(x, quarter)
        normals = refine(self.out_conv_res2, x, normals)
        return refine(self.out_conv_res1, self.up4(x, half), normals)


class Bae(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleDict({"original_model": EfficientNet()})
        self.decoder = Decoder()

    def forward(self, picture: Tensor) -> Tensor:
        return self.decoder(*self.encoder["original_model"](picture))[:, :3]


def finish(normals: Tensor, size: Size) -> Array:
    return resize(truncate((normals.permute(1, 2, 0).contiguous() + 1) / 2), size)


BAE = Annotator(
    prepare=lambda picture, resolution: imagenet(to_tensor(at_network_size(picture, resolution))),
    network=Network(
        (HubFile(ANNOTATORS_REPO, "scannet.pt", partial(read_tensors, under="model")),), published(Bae), 3072
    ),
    finish=finish,
)
