"""Bring a hint or a mask to the size of the image being made."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import ReinsError
from ..pictures.resize import resize, smooth

HOLE = -1.0  # what an inpaint hint holds where the picture is to be repainted
Resize = Callable[[Tensor, int, int], Tensor]


def holes_in(picture: Tensor) -> Tensor:
    return picture.amin(-3, keepdim=True) < HOLE / 2


def centre_crop(picture: Tensor, height: int, width: int) -> Tensor:
    """The middle part with the target's aspect, rounded as ComfyUI rounds it."""
    rows, columns = picture.shape[-2:]
    x = min(max(round((columns - rows * width / height) / 2), 0), (columns - 1) // 2)
    y = min(max(round((rows - columns * height / width) / 2), 0), (rows - 1) // 2)
    return picture[..., y : rows - y, x : columns - x]


def _fit(picture: Tensor, height: int, width: int, fit: str, scale: Resize, padding: float) -> Tensor:
    if fit != "pad":
        return scale(centre_crop(picture, height, width) if fit == "crop" else picture, height, width)
    zoom = min(height / picture.shape[1], width / picture.shape[2])
    rows, columns = (max(1, round(side * zoom)) for side in picture.shape[1:])
    top, left = (height - rows) // 2, (width - columns) // 2
    return F.pad(scale(picture, rows, columns), (left, width - columns - left, top, height - rows - top), value=padding)


def _around_holes(picture: Tensor, height: int, width: int) -> Tensor:
    """Filter the known pixels alone, so that the holes neither blur nor darken their surroundings."""
    known = (~holes_in(picture)).float()
    weight = smooth(known, height, width)
    filtered = smooth(picture * known, height, width) / weight.clamp(min=1e-3)
    return torch.where(weight > 0.5, filtered.clamp(0, 1), HOLE)


def fit_hint(picture: Tensor, height: int, width: int, fit: str, kind: str = "standard") -> Tensor:
    """One RGB CHW hint. Controls of any kind but `standard` take a picture, however flat its colours."""
    if picture.shape[1:] == (height, width):
        return picture
    if picture.numpy().min() < HOLE / 2:
        return _fit(picture, height, width, fit, _around_holes, HOLE)
    return _fit(picture, height, width, fit, resize if kind == "standard" else smooth, HOLE if kind == "inpaint" else 0)


def fit_mask(mask: Tensor, height: int, width: int, fit: str) -> Tensor:
    return _fit(mask, height, width, fit, smooth, 0)


def cut_holes(hints: Tensor, masks: Tensor) -> Tensor:
    """Write `inpaint_mask` into BCHW hints. The shorter batch repeats."""
    holes = torch.stack([smooth((mask > 0.5).float(), *hints.shape[2:]) > 0.5 for mask in masks])
    if not holes.any():
        raise ReinsError("Nothing is painted in `inpaint_mask`. Paint what should change, or disconnect it.")
    frames = torch.arange(max(len(hints), len(holes)))
    return hints[frames % len(hints)].masked_fill_(holes[frames % len(holes)], HOLE)
