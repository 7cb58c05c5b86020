"""T2I-Adapter (Mou et al., arXiv 2302.08453), in its full and light layouts."""

from torch import Tensor, nn
from torch.nn import functional as F

from .blocks import Downsample
from .config import AdapterConfig
from .layers import PLAIN, Layers


class Halve(nn.Module):
    """An odd side is padded with zeros, as in ComfyUI, so that the size is the UNet's."""

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(x, 2, padding=(x.shape[2] % 2, x.shape[3] % 2))


class Block(nn.Module):
    def __init__(self, layers: Layers, inputs: int, outputs: int, kernel: int, down: nn.Module | None = None) -> None:
        super().__init__()
        self.down_opt = down or nn.Identity()
        self.in_conv = nn.Identity() if inputs == outputs else layers.conv(inputs, outputs, kernel)
        self.block1 = layers.conv(outputs, outputs, 3)
        self.block2 = layers.conv(outputs, outputs, kernel)

    def forward(self, x: Tensor) -> Tensor:
        x = self.in_conv(self.down_opt(x))
        return self.block2(self.block1(x).relu_()).add_(x)


class LightScale(nn.Sequential):
    def __init__(self, layers: Layers, inputs: int, outputs: int, config: AdapterConfig, down: bool) -> None:
        super().__init__()
        inner = outputs // config.shrink
        self.down_opt = Halve() if down else nn.Identity()
        self.in_conv = layers.conv(inputs, inner, 1)
        self.body = nn.Sequential(*(Block(layers, inner, inner, 3) for _ in range(config.blocks)))
        self.out_conv = layers.conv(inner, outputs, 1)


class Adapter(nn.Module):
    def __init__(self, config: AdapterConfig, layers: Layers = PLAIN) -> None:
        super().__init__()
        self.config = config
        width = config.hint_channels * config.unshuffle**2
        self.conv_in: nn.Module = nn.Identity()
        if not config.shrink:
            self.conv_in = layers.conv(width, config.widths[0], 3)
            width = config.widths[0]
        self.body = nn.ModuleList()
        for scale, outputs in enumerate(config.widths):
            halves = scale == 2 if config.xl else scale > 0
            if config.shrink:
                self.body.append(LightScale(layers, width, outputs, config, halves))
            else:
                down = (Downsample(layers, width) if config.strided else Halve()) if halves else None
                self.body.append(Block(layers, width, outputs, config.kernel, down))
                self.body.extend(Block(layers, outputs, outputs, config.kernel) for _ in range(config.blocks - 1))
            width = outputs

    def forward(self, hint: Tensor, depth: int | None = None) -> list[Tensor]:
        """The features of the first `depth` scales."""
        per_scale = len(self.body) // len(self.config.widths)
        x = self.conv_in(F.pixel_unshuffle(hint, self.config.unshuffle))
        features: list[Tensor] = []
        for i, block in enumerate(self.body, start=1):
            if len(features) == depth:
                break
            x = block(x)
            if i % per_scale == 0:
                features.append(x)
        return features
