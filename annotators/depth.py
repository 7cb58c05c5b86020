"""What the depth methods share. Hints are grey, and near is white."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from .annotator import Annotator, Job
from .frames import Array, Size


def predict(model: Any, pictures: Tensor) -> Tensor:
    return model(pictures).predicted_depth


def enlarge(depth: Tensor, size: Size) -> Array:
    return functional.interpolate(depth[None, None], size, mode="bicubic")[0, 0].numpy()


def extremes(nearness: Array) -> tuple[float, float]:
    return float(nearness.min()), float(nearness.max())


def to_grey(depth: Array, black: float, white: float) -> Array:
    return ((depth - np.float32(black)) / np.float32(white - black or 1)).clip(0, 1)


@dataclass(frozen=True)
class Depth:
    """`raw` gives each picture's depth at the picture's size; `ends` picks the values for black and for white."""

    raw: Annotator
    ends: Callable[[Array], tuple[float, float]] = extremes

    def __call__(self, job: Job, shared_range: bool = False) -> Iterator[Array]:
        if not shared_range:
            return (to_grey(depth, *self.ends(depth)) for depth in self.raw(job))
        depths = np.fromiter(self.raw(job), np.dtype((np.float32, job.size)), len(job.images))
        black, white = self.ends(depths)
        return (to_grey(depth, black, white) for depth in depths)
