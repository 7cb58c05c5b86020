"""Canny edges. The control models were trained on OpenCV's, which other implementations do not match."""

from collections.abc import Iterator

import cv2

from .annotator import Job
from .frames import Array, at_plain_size, resize_thin


def canny(job: Job, low: float = 100, high: float = 200) -> Iterator[Array]:
    for picture in job.pictures():
        yield resize_thin(cv2.Canny(at_plain_size(picture, job.resolution), low, high), job.size)
