"""UperNet (arXiv 1807.10221) on ConvNeXt, trained on ADE20K and painted in its palette."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from .ade20k import PALETTE
from .annotator import Annotator
from .frames import TRAINED_SIDE, Array, Size, imagenet, scaled_size, size_of
from .layers.blocks import stretch
from .pretrained import hub_model, load_model, resized
from .runner import Network
from .weights import Tensors

STRIDE = 4


def shifted_stretches(before: int, after: int, device: torch.device) -> Tensor:
    """`after` x 3 x `before`: bilinear enlargement along one axis, as each of a kernel's three taps sees it."""
    matrix = stretch(torch.eye(before, device=device)[None, None], (after, before))[0, 0]
    return functional.pad(matrix, (0, 0, 1, 1)).unfold(0, 3, 1).transpose(1, 2)


def pooled(x: Tensor, cells: int) -> Tensor:
    """Adaptive average pooling as two products. Apple's GPUs refuse it wherever `cells` does not divide a side."""
    down, across = (functional.adaptive_avg_pool1d(torch.eye(side), cells).to(x) for side in x.shape[2:])
    return down.T @ x @ across


class Fusion(nn.Module):
    """One 3x3 convolution over a pyramid enlarged to its finest level, which is half of the network's work.

    Enlarging is linear, so each coarser level is multiplied by the nine taps at its own size and enlarged afterwards.
    """

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        finest, *coarser = conv.weight.split(conv.out_channels, dim=1)
        self.finest = nn.Conv2d(conv.out_channels, conv.out_channels, 3, padding=1, device="meta")
        self.finest.load_state_dict({"weight": finest, "bias": conv.bias}, assign=True)
        self.coarser = nn.ParameterList(weight.permute(2, 3, 0, 1).contiguous() for weight in coarser)

    def forward(self, finest: Tensor, *coarser: Tensor) -> Tensor:
        total = self.finest(finest).permute(0, 2, 3, 1).contiguous()
        for level, taps in zip(coarser, self.coarser, strict=True):
            down, across = (shifted_stretches(level.shape[n], finest.shape[n], level.device) for n in (2, 3))
            for picture, target in zip(level.permute(0, 2, 3, 1), total, strict=True):
                products = functional.linear(picture, taps.flatten(0, 2)).unflatten(2, (3, 3, -1))
                wide = across.flatten(1) @ products.permute(2, 0, 3, 1, 4).flatten(2, 3)
                target.flatten(1).addmm_(down.flatten(1), wide.flatten(0, 1).flatten(1))
        return total.permute(0, 3, 1, 2).relu_()


class ClassScores(nn.Module):
    """transformers' model up to its scores at a quarter of the size, without the head that only training reads."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone, self.head = model.backbone, model.decode_head
        self.fusion = Fusion(fuse_conv_bn_eval(self.head.fpn_bottleneck.conv, self.head.fpn_bottleneck.batch_norm))
        self.head.fpn_bottleneck = None

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.backbone(pictures).feature_maps
        x, blocks = features[-1], (block.children() for block in self.head.psp_modules.children())
        wider = [stretch(conv(pooled(x, pool.output_size)), x.shape[2:]) for pool, conv in blocks]
        x = self.head.bottleneck(torch.cat([x, *wider], dim=1))
        pyramid = [x]
        for level in reversed(range(len(features) - 1)):
            x = stretch(x, features[level].shape[2:]).add_(self.head.lateral_convs[level](features[level]))
            pyramid.insert(0, self.head.fpn_convs[level](x))
        return self.head.classifier(self.fusion(*pyramid))


def build(config: dict[str, Any], tensors: Tensors) -> nn.Module:
    return ClassScores(load_model("UperNetForSemanticSegmentation", config, tensors))


def prepare(picture: Array, resolution: int) -> Tensor:
    return imagenet(resized(picture, scaled_size(size_of(picture), resolution or TRAINED_SIDE, 32), "bilinear"))


def contenders(scores: Tensor) -> list[int]:
    """The classes that could win somewhere between four neighbouring cells, which spares enlarging all 150."""
    highest, lowest = (sign * functional.max_pool2d(sign * scores[None], 2, stride=1)[0] for sign in (1, -1))
    return (highest >= lowest.amax(0)).flatten(1).any(1).nonzero()[:, 0].tolist()


def finish(scores: Tensor, size: Size) -> Array:
    """The scores are enlarged and not the labels, so outlines are smooth at any size and no colour is mixed."""
    detected = (STRIDE * scores.shape[1], STRIDE * scores.shape[2])
    best, labels = torch.full(size, -torch.inf), torch.zeros(size, dtype=torch.uint8)
    for label in contenders(scores):
        score = stretch(stretch(scores[None, None, label].contiguous(), detected), size)[0, 0]
        labels.masked_fill_(score > best, label)
        torch.maximum(best, score, out=best)
    return PALETTE[labels.numpy()]


UPERNET = Annotator(prepare, Network(hub_model("openmmlab/upernet-convnext-small", "pytorch_model.bin"), build), finish)
