"""Single pictures as OpenCV holds them: converting and resizing."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ..errors import ReinsError
from ..limits import MAX_SIDE
from ..pictures.lines import resize_lines

Array = NDArray[Any]
Size = tuple[int, int]  # height, width

PLAIN_SIDE = 1024
TRAINED_SIDE = 512
LEVELS = np.arange(256, dtype=np.float32) / 255


def size_of(picture: Array) -> Size:
    return picture.shape[0], picture.shape[1]


def to_bytes(image: torch.Tensor) -> Array:
    """H x W x C in 0..1 to 8 bits, rounded and clipped."""
    values = image.detach().to("cpu", torch.float32).contiguous().numpy()
    return cv2.addWeighted(values, 255, values, 0, 0, dtype=cv2.CV_8U)


def to_tensor(picture: Array, scale: float = 1, offset: float = 0) -> torch.Tensor:
    """H x W x C bytes to C x H x W floats."""
    return torch.from_numpy(np.ascontiguousarray(picture)).permute(2, 0, 1).float().mul_(scale).add_(offset)


def imagenet(picture: torch.Tensor) -> torch.Tensor:
    """Normalises C x H x W in 0..255 as ImageNet's networks expect."""
    mean, deviation = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])[..., None, None]
    return (picture - mean).div_(deviation)


def truncate(values: torch.Tensor) -> Array:
    """0..1 to 8 bits, rounding down as the makers of the training hints did."""
    return (values * 255).clamp_(0, 255).byte().numpy()


def scaled_size(size: Size, short_side: int, multiple: int = 1) -> Size:
    """`size` with its short side at `short_side`, each side then rounded to a multiple."""
    height, width = (max(1, round(side * (short_side / min(size)) / multiple)) * multiple for side in size)
    if max(height, width) > MAX_SIDE:
        raise ReinsError(
            f"A {size[1]}x{size[0]} picture would be detected at {width}x{height}; the limit is {MAX_SIDE:,} px a "
            "side. Lower `resolution`, or crop the picture."
        )
    return height, width


def resize(picture: Array, size: Size, enlarge: int = cv2.INTER_LINEAR) -> Array:
    """Shrinks by area; enlarges with the given filter."""
    if size_of(picture) == size:
        return picture
    shrinks = sum(size) < sum(size_of(picture))
    return cv2.resize(picture, size[::-1], interpolation=cv2.INTER_AREA if shrinks else enlarge)


def at_plain_size(picture: Array, resolution: int) -> Array:
    """The picture as a method without a network sees it."""
    size = size_of(picture)
    return resize(picture, scaled_size(size, resolution or min(*size, PLAIN_SIDE)), cv2.INTER_LANCZOS4)


def at_network_size(picture: Array, resolution: int) -> Array:
    """The picture as ControlNet's own annotators see it: stretched to multiples of 64."""
    side = resolution or TRAINED_SIDE
    size = scaled_size(size_of(picture), side, 64)
    if size == size_of(picture):
        return picture
    grows = side > min(size_of(picture))
    return cv2.resize(picture, size[::-1], interpolation=cv2.INTER_LANCZOS4 if grows else cv2.INTER_AREA)


def resize_thin(lines: Array, size: Size) -> Array:
    """Resizes a map of one-pixel lines, which stay thin and binary."""
    return lines if size_of(lines) == size else resize_lines(lines > 0, *size).astype(np.uint8) * 255


def resampler(before: int, after: int, interpolation: int) -> Array:
    """OpenCV's resize along one axis as an `after` x `before` matrix, so that a chain of filters is one product."""
    return cv2.resize(np.eye(before), (before, after), interpolation=interpolation)


def gather(hints: Iterable[Array], count: int, size: Size) -> torch.Tensor:
    """Writes hints into one B x H x W x 3 batch as they come, so that a video is never held twice."""
    # Page faults are most of the cost. NumPy asks Linux for huge pages, and torch does not.
    batch = np.empty((count, *size, 3), np.float32)
    for frame, hint in zip(batch, hints, strict=True):
        if hint.ndim == 2:
            grey = cv2.LUT(hint, LEVELS) if hint.dtype == np.uint8 else hint.astype(np.float32, copy=False)
            cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB, frame)
        else:
            np.divide(hint, np.float32(255 if hint.dtype == np.uint8 else 1), out=frame)
    return torch.from_numpy(batch)
