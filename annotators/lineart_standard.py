"""Line art with no network: whatever is darker than its surroundings."""

from collections.abc import Iterator

import cv2
import numpy as np

from .annotator import Job
from .frames import Array, at_plain_size, resize
from .scribble import darkness


def standard(job: Job) -> Iterator[Array]:
    def find(picture: Array) -> Array:
        values = at_plain_size(picture, job.resolution).astype(np.float32)
        dark = darkness(values, cv2.GaussianBlur(values, (0, 0), 6))
        lines = dark[dark > 8]
        typical = max(16, float(np.median(lines))) if lines.size else 16
        return resize((dark * (127 / typical)).clip(0, 255).astype(np.uint8), job.size, cv2.INTER_CUBIC)

    return job.each(find)
