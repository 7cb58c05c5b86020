"""Scribbles: thick white strokes on black."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from torch import Tensor

from .annotator import Job
from .frames import Array, Size, at_plain_size, resize, resize_thin, truncate
from .hed import HED
from .pidinet import PIDINET

DIRECTIONS = [
    np.array(kernel, np.uint8) for kernel in (np.ones((1, 3)), np.ones((3, 1)), np.eye(3), np.fliplr(np.eye(3)))
]


def strokes(probability: Tensor, size: Size) -> Array:
    """Thins soft edges to their ridges, then draws those thick."""
    edges = cv2.GaussianBlur(truncate(probability[0]).astype(np.float32), (0, 0), 3)
    ridges = np.logical_or.reduce([cv2.dilate(edges, direction) == edges for direction in DIRECTIONS]) & (edges > 127)
    thick = cv2.GaussianBlur(ridges * np.uint8(255), (0, 0), 3) > 4
    return (resize(thick * np.uint8(255), size) > 127) * np.uint8(255)


from_hed = replace(HED, finish=strokes)
from_pidinet = replace(PIDINET, finish=strokes)


def darkness(picture: Array, surroundings: Array) -> Array:
    """How much darker each pixel is than its surroundings, in the channel where it is least so."""
    difference = cv2.subtract(surroundings, picture)
    return np.minimum(np.minimum(difference[..., 0], difference[..., 1]), difference[..., 2])


def xdog(job: Job) -> Iterator[Array]:
    def find(picture: Array) -> Array:
        values = at_plain_size(picture, job.resolution).astype(np.float32)
        dark = darkness(cv2.GaussianBlur(values, (0, 0), 0.5), cv2.GaussianBlur(values, (0, 0), 5))
        # The doubling wraps around in 8 bits, as it does in ControlNet's own demo.
        doubled = (255 - (255 - dark).clip(0, 255).astype(np.uint8)) * np.uint8(2)
        return resize_thin((doubled > 32) * np.uint8(255), job.size)

    return job.each(find)


def drawing(job: Job) -> Iterator[Array]:
    """The paper is the picture's median colour, and ink is whatever stands out from it, lighter or darker."""

    def find(picture: Array) -> Array:
        sketch = at_plain_size(picture, job.resolution)
        paper = np.median(sketch[::2, ::2].reshape(-1, 3), axis=0)
        contrast = np.maximum.reduce(cv2.split(cv2.absdiff(sketch, np.full_like(sketch, paper))))
        level, _ = cv2.threshold(contrast, 0, 255, cv2.THRESH_OTSU)
        # On a blank page the best split would only sort its grain.
        return resize_thin((contrast > max(level, 32)) * np.uint8(255), job.size)

    return job.each(find)
