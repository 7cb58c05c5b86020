"""What a hint method is given, and the way to declare one that runs a network.

A method is any callable `(job, **options)` that yields one hint for each picture, at the picture's size: H x W or
H x W x 3, as bytes or as floats in 0..1.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import cv2
from torch import Tensor

from ..errors import ReinsError
from ..pictures.check import as_rgb
from .catalog import MAX_RESOLUTION, MIN_RESOLUTION
from .frames import Array, Size, to_bytes
from .runner import Network, Runner

FRAMES_AT_ONCE = 4  # each holds its own working copies


class Job:
    """A checked batch of pictures, the short side to detect at (0: the method's own), and the runner to use."""

    def __init__(self, images: Tensor, runner: Runner, resolution: int = 0) -> None:
        if resolution and not MIN_RESOLUTION <= resolution <= MAX_RESOLUTION:
            raise ReinsError(
                f"`resolution` is {resolution}. Use 0 for the method's own size, or a short side from "
                f"{MIN_RESOLUTION} to {MAX_RESOLUTION} pixels."
            )
        self.images = as_rgb(images, "image")
        self.size: Size = (self.images.shape[1], self.images.shape[2])
        self.runner = runner
        self.resolution = resolution

    def frames(self) -> Iterator[Tensor]:
        for index, image in enumerate(self.images):
            self.runner.report(index, len(self.images))
            yield image
        self.runner.report(len(self.images), len(self.images))

    def pictures(self) -> Iterator[Array]:
        """The frames as RGB bytes."""
        return map(to_bytes, self.frames())

    def each(self, method: Callable[[Array], Array]) -> Iterator[Array]:
        """`method` of every picture, several at a time. For work in NumPy, which uses one core."""
        if len(self.images) == 1:
            yield from map(method, self.pictures())
            return
        pool = ThreadPoolExecutor(min(cv2.getNumThreads(), FRAMES_AT_ONCE))
        try:
            hints = pool.map(lambda image: method(to_bytes(image)), self.images)
            yield from (next(hints) for _ in self.frames())
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Annotator:
    """A method in three steps: `prepare(picture, resolution)`, the network, and `finish(output, size, **options)`."""

    prepare: Callable[[Array, int], Tensor]
    network: Network
    finish: Callable[..., Array]

    def outputs(self, job: Job) -> Iterator[Tensor]:
        return job.runner.map(self.network, (self.prepare(picture, job.resolution) for picture in job.pictures()))

    def __call__(self, job: Job, **options: Any) -> Iterator[Array]:
        return (self.finish(output, job.size, **options) for output in self.outputs(job))
