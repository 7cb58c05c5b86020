"""MiDaS's DPT-Hybrid (arXiv 2103.13413), and the normals that ControlNet 1.0 took from it."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from torch import Tensor, nn

from .annotator import Annotator, Job
from .depth import Depth, enlarge, extremes, predict, to_grey
from .frames import TRAINED_SIDE, Array, resize, scaled_size
from .pretrained import Wrapped, hub_model, load_model, resized
from .runner import Network
from .weights import Tensors

MIDAS_SIDE = 384


def predict_at_any_size(model: Any, pictures: Tensor) -> Tensor:
    # The model resizes its position embeddings itself, but only after refusing any size other than this one.
    model.dpt.embeddings.image_size = tuple(pictures.shape[2:])
    return predict(model, pictures)


def build(config: dict[str, Any], tensors: Tensors) -> nn.Module:
    return Wrapped(load_model("DPTForDepthEstimation", config, tensors), predict_at_any_size)


def prepare(picture: Array, resolution: int) -> Tensor:
    """This implementation takes only squares."""
    return resized(picture, scaled_size((1, 1), resolution or MIDAS_SIDE, 32), "bicubic") / 127.5 - 1


NETWORK = Network(hub_model("Intel/dpt-hybrid-midas", "pytorch_model.bin"), build, 3072, max_pixels=2**22)
MIDAS = Depth(Annotator(prepare, NETWORK, enlarge))


def normals(job: Job) -> Iterator[Array]:
    # Slopes are per pixel, so they are taken at the size the control model was trained at.
    size = scaled_size(job.size, job.resolution or TRAINED_SIDE)
    for output in MIDAS.raw.outputs(job):
        depth = enlarge(output, size)
        foreground = to_grey(depth, *extremes(depth)) >= 0.1
        x, y = (cv2.Sobel(depth, cv2.CV_32F, dx, 1 - dx) * foreground for dx in (1, 0))
        z = np.full_like(x, 2 * np.pi)
        directions = np.dstack([z, y, x]) / np.sqrt(x * x + y * y + z * z)[..., None]
        yield resize((directions * 127.5 + 127.5).clip(0, 255).astype(np.uint8), job.size)
