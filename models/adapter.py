"""T2I-Adapter (Mou et al., arXiv 2302.08453), in its full and light layouts."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from .blocks import Downsample
from .config import Config, Network, UNet
from .layers import PLAIN, Layers
from .ports import Ports
from .shapes import Shapes, count

# The UNet's blocks after which the features enter, by `xl`. SDXL's last is its middle block.
BLOCKS = {False: (2, 5, 8, 11), True: (3, 5, 8, 9)}


@dataclass(frozen=True)
class AdapterConfig(Config):
    """The defaults are those of SD1.5's full adapter."""

    anchor = r"body\.\d+\.(?:block[12]|resnets|body\.\d+\.block[12])\."
    constant = True

    widths: tuple[int, ...] = (320, 640, 1280, 1280)
    xl: bool = False
    hint_channels: int = 3
    blocks: int = 2
    # The light layout works at 1/shrink of each scale's width: 4 is "small" and colour, 8 is "tiny". 0 is full.
    shrink: int = 0
    kernel: int = 1
    strided: bool = False

    @classmethod
    def from_shapes(cls, shapes: Shapes) -> "AdapterConfig":
        if any(".out_conv." in name for name in shapes):
            inner, inputs = shapes["body.0.in_conv.weight"][:2]
            widths = tuple(shapes[f"body.{scale}.out_conv.weight"][0] for scale in range(4))
            blocks = max(count(shapes, f"body.{scale}.body.") for scale in range(4))
            return cls(widths, hint_channels=inputs // 64, blocks=blocks, shrink=widths[0] // inner)
        inputs = shapes["conv_in.weight"][1]
        xl = inputs in (256, 768)
        blocks = max(2, -(-count(shapes, "body.") // 4))
        return cls(
            widths=tuple(shapes[f"body.{scale * blocks}.block1.weight"][0] for scale in range(4)),
            xl=xl,
            hint_channels=inputs // (256 if xl else 64),
            blocks=blocks,
            kernel=shapes["body.0.block2.weight"][2],
            strided=any(".down_opt.op." in name for name in shapes),
        )

    @classmethod
    def for_unet(cls, unet: UNet) -> "AdapterConfig":
        """The full adapter. For a UNet of no known shape, its widths are too few."""
        xl = len(unet.channels) == 10
        return cls(tuple(width for block, width in enumerate(unet.channels) if block in BLOCKS[xl]), xl)

    def network(self, layers: Layers) -> "Adapter":
        return Adapter(self, layers)

    def fits(self, unet: UNet) -> bool:
        needed = self.for_unet(unet)
        return (self.widths, self.xl) == (needed.widths, needed.xl)

    @property
    def family(self) -> str:
        return "SDXL" if self.xl else "SD1.5"

    @property
    def label(self) -> str:
        return {0: "T2I-Adapter", 8: "tiny T2I-Adapter"}.get(self.shrink, "light T2I-Adapter")

    @property
    def ports(self) -> Ports:
        after, places = (BLOCKS[True][:-1], 10) if self.xl else (BLOCKS[False], 12)
        inputs = [after.index(block) if block in after else None for block in reversed(range(places))]
        return {"input": inputs, "middle": [3] if self.xl else [], "output": []}

    @property
    def resolutions(self) -> tuple[tuple[str, int], ...]:
        names = ("1/16", "1/16", "1/32", "middle") if self.xl else ("1/8", "1/16", "1/32", "1/64")
        return tuple((name, 1) for name in names)

    @property
    def soft_weights(self) -> tuple[float, ...]:
        return 0.25, 0.62, 0.825, 1.0

    @property
    def patch(self) -> int:
        return 16 if self.xl else 8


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


class Adapter(Network):
    config: AdapterConfig

    def __init__(self, config: AdapterConfig, layers: Layers = PLAIN) -> None:
        super().__init__()
        self.config = config
        width = config.hint_channels * config.patch**2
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
        x = self.conv_in(F.pixel_unshuffle(hint, self.config.patch))
        features: list[Tensor] = []
        for i, block in enumerate(self.body, start=1):
            if len(features) == depth:
                break
            x = block(x)
            if i % per_scale == 0:
                features.append(x)
        return features
