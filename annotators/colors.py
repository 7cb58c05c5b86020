"""Hints that keep the picture's colours: shuffle, tile and the colour grid."""

from collections.abc import Iterator

import cv2
import numpy as np

from .annotator import Job
from .frames import PLAIN_SIDE, Array, at_plain_size, resampler, resize, scaled_size, size_of

SHUFFLE_CELL = 256


def _smooth_noise(random: np.random.RandomState, height: int, width: int) -> Array:
    """A coarse grid of noise, enlarged with a margin that is then cut off, and spread over 0..1."""
    down, across = (
        resampler(side // SHUFFLE_CELL + 2, side + 2 * SHUFFLE_CELL, cv2.INTER_CUBIC)[SHUFFLE_CELL:-SHUFFLE_CELL]
        for side in (height, width)
    )
    rows = down @ random.uniform(size=(down.shape[1], across.shape[1]))
    # `@` would wake numpy's threads, which then compete with OpenCV's.
    noise = np.einsum("yk,kx->yx", rows, np.ascontiguousarray(across.T))
    return cv2.normalize(noise, noise, 0, 1, cv2.NORM_MINMAX)


def shuffle(job: Job, seed: int = 0) -> Iterator[Array]:
    """Every frame gets the same warp, so that a video's hint holds still."""
    height, width = scaled_size(job.size, job.resolution or min(*job.size, PLAIN_SIDE))
    random = np.random.RandomState(seed % 2**32)
    x, y = ((_smooth_noise(random, height, width) * (side - 1)).astype(np.float32) for side in (width, height))
    for picture in job.pictures():
        yield resize(cv2.remap(at_plain_size(picture, job.resolution), x, y, cv2.INTER_LINEAR), job.size)


def tile(job: Job, downscale: float = 1) -> Iterator[Array]:
    """The picture less its detail. It is for upscaling, so with the defaults it keeps all of it, at any size."""
    small = scaled_size(job.size, max(1, round(min(*job.size, job.resolution or min(job.size)) / downscale)))
    for frame in job.frames():
        yield resize(resize(frame.cpu().numpy(), small), job.size, cv2.INTER_CUBIC).clip(0, 1)


def color_grid(job: Job, cell: int = 64) -> Iterator[Array]:
    """Cubic sampling, not each cell's mean, is what the colour adapter was trained on."""
    for picture in job.pictures():
        seen = at_plain_size(picture, job.resolution)
        rows, columns = (max(1, side // cell) for side in size_of(seen))
        cells = cv2.resize(seen, (columns, rows), interpolation=cv2.INTER_CUBIC)
        # Across first, so that the rest is copying whole rows.
        wide = cv2.resize(cells, (job.size[1], rows), interpolation=cv2.INTER_NEAREST)
        row = cv2.resize(np.arange(rows, dtype=np.int32)[:, None], (1, job.size[0]), interpolation=cv2.INTER_NEAREST)
        yield wide[row.ravel().astype(int)]
