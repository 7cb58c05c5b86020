"""EfficientNet-B5 (arXiv 1905.11946) as a feature extractor, with TensorFlow's padding and timm's tensor names."""

from torch import Tensor, nn
from torch.nn import functional

from .blocks import TensorFlowConv, conv

# Width, blocks, kernel size and stride of each stage.
STAGES = ((24, 3, 3, 1), (40, 5, 3, 2), (64, 5, 5, 2), (128, 7, 3, 2), (176, 7, 5, 1), (304, 9, 5, 2), (512, 3, 3, 1))


def norm(width: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(width, eps=1e-3)


class Excite(nn.Module):
    def __init__(self, width: int, narrow: int) -> None:
        super().__init__()
        self.conv_reduce = conv(width, narrow, 1)
        self.conv_expand = conv(narrow, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x.mul_(self.conv_expand(functional.silu(self.conv_reduce(x.mean((2, 3), keepdim=True)))).sigmoid())


class Block(nn.Sequential):
    def __init__(self, channels_in: int, width: int, size: int, stride: int, expands: bool) -> None:
        super().__init__()
        self.residual = channels_in == width
        wide = channels_in * 6 if expands else channels_in
        convs = {"conv_pw": TensorFlowConv(channels_in, wide, 1)} if expands else {}
        convs["conv_dw"] = TensorFlowConv(wide, wide, size, stride, groups=wide)
        for number, (name, layer) in enumerate(convs.items(), start=1):
            self.add_module(name, layer)
            self.add_module(f"bn{number}", norm(wide))
            self.add_module(f"act{number}", nn.SiLU(inplace=True))
        self.add_module("se", Excite(wide, channels_in // 4))
        self.add_module("conv_pwl" if expands else "conv_pw", TensorFlowConv(wide, width, 1))
        self.add_module(f"bn{len(convs) + 1}", norm(width))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).add_(x) if self.residual else super().forward(x)


class EfficientNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv_stem = TensorFlowConv(3, 48, 3, 2)
        self.bn1 = norm(48)
        self.blocks = nn.ModuleList()
        channels = 48
        for stage, (width, blocks, size, stride) in enumerate(STAGES):
            others = (Block(width, width, size, 1, stage > 0) for _ in range(blocks - 1))
            self.blocks.append(nn.Sequential(Block(channels, width, size, stride, stage > 0), *others))
            channels = width
        # In the file, but never applied: it is kept away from `conv_head` so that the two are not fused.
        self.bn2 = norm(2048)
        self.conv_head = TensorFlowConv(channels, 2048, 1)

    def forward(self, picture: Tensor) -> list[Tensor]:
        """Features at 1/2, 1/4, 1/8, 1/16 and 1/32 of the picture's size."""
        x, stages = functional.silu(self.bn1(self.conv_stem(picture)), inplace=True), []
        for stage in self.blocks:
            x = stage(x)
            stages.append(x)
        return [*stages[:3], stages[4], self.conv_head(x)]
