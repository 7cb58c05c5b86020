"""ZoeDepth (arXiv 2302.12288): distance in metres."""

from typing import Any

import cv2
import numpy as np
from torch import Tensor, nn

from .annotator import Annotator
from .depth import Depth, enlarge, predict
from .frames import Array, Size, scaled_size, size_of, to_tensor
from .layers.blocks import stretch
from .pretrained import Wrapped, hub_model, load_model
from .runner import Network
from .weights import Tensors

TRAINED_SIDE = 384


def margins(size: Size) -> Size:
    """The picture is mirrored outwards, because the network goes wrong near its borders."""
    return int(3 * (size[0] / 2) ** 0.5), int(3 * (size[1] / 2) ** 0.5)


def prepare(picture: Array, resolution: int) -> Tensor:
    rows, columns = margins(size_of(picture))
    padded = cv2.copyMakeBorder(picture, rows, rows, columns, columns, cv2.BORDER_REFLECT_101)
    size = scaled_size(size_of(padded), resolution or TRAINED_SIDE, 32)
    return stretch(to_tensor(padded, 1 / 127.5, -1)[None], size, align_corners=True)[0]


def build(config: dict[str, Any], tensors: Tensors) -> nn.Module:
    return Wrapped(load_model("ZoeDepthForDepthEstimation", config, tensors), predict)


def finish(distance: Tensor, size: Size) -> Array:
    rows, columns = margins(size)
    padded = enlarge(distance, (size[0] + 2 * rows, size[1] + 2 * columns))
    return padded[rows : rows + size[0], columns : columns + size[1]]


def percentiles(distance: Array) -> tuple[float, float]:
    far, near = np.percentile(distance, (85, 2))
    return float(far), float(near)


# One picture at a time: a batch takes one vote between the indoor and the outdoor head.
NETWORK = Network(hub_model("Intel/zoedepth-nyu-kitti", "model.safetensors"), build, 6144, max_pixels=2**21, batch=1)
ZOE = Depth(Annotator(prepare, NETWORK, finish), percentiles)
